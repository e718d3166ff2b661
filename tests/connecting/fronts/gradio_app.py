import os
import sys
import time

import gradio as gr
from script import THOUGHT, pieces, reply_to


def respond(message, history):
    thought = gr.ChatMessage(THOUGHT, metadata={"title": "Thinking"})
    text = ""
    for number, piece in enumerate(pieces(reply_to(message, len(history)))):
        time.sleep(float(os.environ["STALL"]) if number == 5 and "slowly" in message else 0)
        text += piece
        yield [thought, gr.ChatMessage(text)]


gr.ChatInterface(respond, concurrency_limit=None).launch(
    server_name="127.0.0.1", server_port=int(sys.argv[1])
)
