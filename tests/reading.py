from textcls.inputs.formats import read_batches


def read_documents(path, options=None):
    for batch in read_batches(path, options):
        yield from batch.documents
