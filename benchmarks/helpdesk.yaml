# A made-up help desk. helpdesk.py writes its rows and tasks.
world_id: helpdesk
tables:
  Ticket:
    key: ticket_id
    key_format: tkt#######
    fields: {ticket_id: str, customer: str, subject: str, hours: float, status: "enum[open, closed]"}
    rows_from: tickets.csv
  Note:
    key: note_id
    key_format: note#######
    fields: {note_id: str, ticket_id: "ref[Ticket]", text: str}
tools:
  find_tickets:
    description: List a customer's tickets.
    params: {customer: str}
    do:
      - return: =[t for t in Ticket if t.customer == customer]
  get_ticket:
    description: Read a ticket.
    params: {ticket_id: str}
    do:
      - return: =Ticket.get(ticket_id)
  add_note:
    description: Leave a note on a ticket.
    params: {ticket_id: str, text: str}
    do:
      - insert: Note
        values: {ticket_id: =ticket_id, text: =text}
      - return: Noted.
  close_ticket:
    description: Close a ticket.
    params: {ticket_id: str}
    do:
      - require: ticket_id in Ticket
        else: There is no such ticket.
      - update: Ticket[ticket_id]
        set: {status: closed}
      - return: Closed.
  delete_ticket:
    description: Delete a ticket for good.
    params: {ticket_id: str}
