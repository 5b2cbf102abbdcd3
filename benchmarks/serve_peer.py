"""fastText behind FastAPI and uvicorn, at their best. `benchmarks.serve` starts it.

python -m benchmarks.serve_peer FASTTEXT_MODEL PORT
"""

import gc
import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers import fastest_fasttext, fasttext_line


class Document(BaseModel):
    id: str
    text: str


class Label(BaseModel):
    id: str
    label: str


def main(model, port):
    predict = fastest_fasttext(model, fasttext_line, ["央行宣布降准，股市上涨"] * 1000)
    app = FastAPI()

    # A coroutine, since FastAPI would hand a plain function to a thread.
    @app.post("/classify")
    async def classify(document: Document) -> Label:
        return Label(id=document.id, label=predict([document.text])[0][0].removeprefix("__label__"))

    gc.freeze()
    lean = {"access_log": False, "proxy_headers": False, "server_header": False}
    uvicorn.run(app, port=int(port), http="httptools", loop="uvloop", log_level="error", **lean)


if __name__ == "__main__":
    main(*sys.argv[1:])
