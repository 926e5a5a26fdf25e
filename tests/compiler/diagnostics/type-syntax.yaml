world_id: w
tools:
  find:
    params:
      tags: list[str
      mode: enum
      text: string
