"""Compile the byte code and the kernels that the services use beyond `train` and `predict`."""

import importlib
import pkgutil
import sys

import numpy as np

import textcls
import workers
from textcls.explain.explanations import explain
from textcls.explain.term_effects import supporting_terms
from textcls.model.file import read_model
from textcls.model.idf_guard import guarded_idf
from workers.kafka.partitioner import key_partitions

for package in (textcls, workers):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)

model, texts = read_model(sys.argv[1]), ["央行宣布降准，股市上涨"]
model.warm_up()
predictions = model.classify(texts, keep_terms=True)
model.tally(predictions.terms, np.ones(len(texts), bool))
guarded_idf(model, model.tally(model.sample))
supporting_terms(model, predictions, model.idf, 1)
explain(model, texts)
key_partitions([b"key"], 1)
