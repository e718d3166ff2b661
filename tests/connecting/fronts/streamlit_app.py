import os
import time

import streamlit as st
from script import THOUGHT, pieces, reply_to


def stream(message, earlier):
    for number, piece in enumerate(pieces(reply_to(message, earlier))):
        time.sleep(float(os.environ["STALL"]) if number == 5 and "slowly" in message else 0)
        yield piece


st.title("Fern desk")
turns = st.session_state.setdefault("turns", [("assistant", "Hello! What would you like to know?")])
for role, text in turns:
    st.chat_message(role).markdown(text)
if message := st.chat_input("Ask about ferns"):
    st.chat_message("user").markdown(message)
    with st.chat_message("assistant"):
        st.expander("Thinking").write(THOUGHT)
        turns += [("user", message), ("assistant", st.write_stream(stream(message, len(turns) - 1)))]
st.caption("Answers may be wrong.")
