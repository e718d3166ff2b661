from tellsign.targets import Metadata, Query, open_target
from tests.targets.loopback import KEY, Reply, ask_once, chat, sse


def test_names_ids_and_usage_fields_come_from_headers_and_body(serve):
    body = chat("Hello") | {"id": "gen-1", "provider": "Novita", "usage": {"prompt_tokens": 3, "cost": 0}}
    headers = {"x-litellm-model-name": "openai/glm-5", "x-request-id": "req_7", "x-other": "no"}
    assert ask_once(serve(Reply(body, headers=headers))).metadata == Metadata(
        names=(
            ("header x-litellm-model-name", "openai/glm-5"),
            ("field model", "served"),
            ("field provider", "Novita"),
        ),
        ids=(("header x-request-id", "req_7"), ("field id", "gen-1")),
        usage_fields=("cost", "prompt_tokens"),
        requested="m",
    )


def test_a_name_in_any_event_of_a_stream_is_kept_once(serve):
    piece = {"choices": [{"delta": {"content": "Hi"}}], "metadata": {"model_slug": "gpt-4o-mini"}}
    exchange = ask_once(serve(sse(piece, piece, {"choices": [{"finish_reason": "stop"}]})))
    assert exchange.metadata.names == (("field metadata.model_slug", "gpt-4o-mini"),)


def test_models_that_did_not_write_the_reply_are_left_out(serve):
    others = {"requested_model": "a", "metadata": {"embedding_model": "b"}, "sources": [{"model": "c"}]}
    exchange = ask_once(serve(Reply(chat("Hello") | others, headers={"x-fallback-model": "d"})))
    assert exchange.metadata.names == (("field model", "served"),)


def test_metadata_holds_no_key(serve, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY)
    server = serve(Reply(chat("Hello") | {"id": KEY}, headers={"x-model": f"m {KEY}"}))
    assert KEY not in repr(ask_once(server, key_env="THE_KEY"))


def test_a_transcript_keeps_the_metadata_and_the_cut(serve, tmp_path):
    server, query = serve(chat("Hello", "length") | {"id": "gen-1"}), Query("Hi", 20)
    live = ask_once(server, query, transcript=tmp_path / "run.jsonl")
    [replayed] = open_target(tmp_path / "run.jsonl").ask([query])
    assert (replayed.metadata, replayed.cut, replayed.cap) == (live.metadata, True, 20)
    assert replayed.metadata.ids == (("field id", "gen-1"),)
