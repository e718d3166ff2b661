"""The names under which logs usually keep things. Case, spaces and underscores do not matter."""

from tellsign.base.wording import bare_name


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


RESPONSE = _names(
    "response reply completion answer output assistant response_body full_response response_payload "
    "response_text output_text outputs"
)
USUAL = {
    "app": _names("app app_name app_id application service token_name api_key_name key_alias"),
    "prompt": _names("prompt question query instruction input user_message"),
    "time": _names(
        "time timestamp created_at datetime date request_created_at logging_time start_time create_time ts"
    ),
    "model": _names(
        "response_model served_model upstream_model upstream_model_name model_permaslug claimed_model model "
        "model_name model_id model_slug llm_model"
    ),
    "system": _names("system system_prompt"),
    "history": _names("history chat_history"),
    "prompt_tokens": _names("prompt_tokens input_tokens message_tokens"),
    "reply_tokens": _names("reply_tokens completion_tokens output_tokens answer_tokens"),
    "reasoning_tokens": ("reasoning_tokens",),
    "team": _names("team team_name team_alias owner department cost_center team_id"),
    "host": _names("api_base base_url provider_name provider host"),
    "cost": _names("cost cost_total total_cost cost_usd response_cost spend"),
    "requests": _names("requests request_count num_requests num_model_requests api_requests"),
    "family": ("family",),
    "source": ("source",),
    "prompt_id": ("prompt_id",),
    "lang": ("lang",),
}
"""For each field of a reply that a user may also name."""
REQUEST = _names("request_body full_request request_payload request messages inputs")
REQUESTED_MODEL = _names("request_model requested_model model model_name")
ID = _names("id request_id message_id generation_id uuid")

ROLE = _names("role speaker sender who from")
CONTENT = _names("content parts value text message mes utterance")

ENVELOPES = frozenset(
    map(
        bare_name,
        _names(
            "data rows records results items list logs entries traces spans replies responses "
            "log resourceSpans resourceLogs events logEvents hits runs chats threads sessions"
        ),
    )
)
"""Where a document keeps its list of records."""
