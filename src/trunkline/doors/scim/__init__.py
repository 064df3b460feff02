"""SCIM 2.0, by which a company directory keeps users and groups up to date."""
