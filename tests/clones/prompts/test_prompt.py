import pytest

from tellsign.clones.prompts import without_variables


@pytest.mark.parametrize(
    "variable",
    [
        *(
            "{{bike}}",
            "{{ user.name | upper }}",
            "{{#1711.bike#}}",
            "{{{html}}}",
            "{{ .System }}",
            "{{城市}}",
        ),
        *("{% if vip %}", "{# a note #}", "<%= name %>", "${user.name}", "$SHOP_NAME", "${{ inputs.x }}"),
        *("{context}", "{price:.2f}", "{$DOCUMENT}", "%(name)s"),
    ],
)
def test_a_variable_leaves_a_break(variable):
    assert without_variables(f"Greet {variable} warmly") == "Greet \n warmly"


@pytest.mark.parametrize(
    "text",
    [
        "It costs $40 or 35 $USD, with 10% off.",
        'Reply as {"mood": "sunny"}.',
        'Reply as {{"mood": "sunny"}}.',
        "<rules>Be brief [always].</rules>",
        "Choose from {red, green}.",
    ],
)
def test_the_prompts_own_words_stay(text):
    assert without_variables(text) == text
