"""What a tenant's admins see and change while the hub runs."""
