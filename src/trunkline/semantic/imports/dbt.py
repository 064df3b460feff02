def read_manifest(file, dialect):
    raise NotImplementedError
