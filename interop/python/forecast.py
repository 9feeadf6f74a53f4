"""The tool that `agui check --scenarios` has an agent run."""


def get_weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"Sunny in {city}."
