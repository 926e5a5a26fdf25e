world_id: desk
description: A made-up help desk.
system: You work at the help desk.

tables:
  Ticket:
    key: ticket_id
    key_format: tkt###
    fields:
      ticket_id: str
      title: str
      status: enum[open, closed]
      hours: int
    rows:
      - {ticket_id: tkt001, title: Printer jam upstairs, status: open, hours: 3}
      - {ticket_id: tkt002, title: Printer jam downstairs, status: open, hours: 5}
      - {ticket_id: tkt003, title: 无法登录, status: open, hours: 41}

tools:
  find_tickets:
    domain: tickets
    description: Find tickets by title.
    params:
      text: {type: str, description: Part of the title.}
      limit: {type: int, default: 10}
    do:
      - return: =[t for t in Ticket if text.lower() in t.title.lower()][:limit]
  close_ticket:
    domain: tickets
    description: Close a ticket.
    params:
      ticket_id: ref[Ticket]
    do:
      - require: Ticket[ticket_id].status == 'open'
        else: It is closed already.
      - update: Ticket[ticket_id]
        set: {status: closed}
      - return: =Ticket[ticket_id]
  share_hours:
    domain: billing
    description: Divide a ticket's hours among some people.
    params:
      ticket_id: ref[Ticket]
      people: int
    do:
      - return: =Ticket[ticket_id].hours / people
  hand_over:
    domain: system
    description: Pass the user to a person.
    ends_conversation: true
    do:
      - return: Handed over.
