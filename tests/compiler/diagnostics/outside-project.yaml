world_id: w
tables:
  T:
    key: id
    fields: {id: str}
    rows_from: ../../rows.csv
