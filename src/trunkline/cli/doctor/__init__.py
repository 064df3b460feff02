"""What `trunkline doctor` checks. Nothing here writes to what a hub keeps."""
