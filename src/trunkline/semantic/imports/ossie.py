def read_document(file, dialect):
    raise NotImplementedError
