world_id: w
tools:
  find:
    params:
      text: str | None
    do:
      - return: =text.lower()
