# tau-bench's airline domain. Each tool gives the results and end states that tau-bench's own does.
world_id: tau_airline
description: An airline's customers, flights and reservations.

types:
  Cabin: enum[basic_economy, economy, business]
  Name: {first_name: str, last_name: str}
  Person: {first_name: str, last_name: str, dob: str}
  Payment: {payment_id: str, amount: float}
  PaymentMethod:
    source: enum[credit_card, gift_card, certificate]
    id: str
    brand: str | None
    last_four: str | None
    amount: float | None
  Day:
    status: enum[available, on time, delayed, flying, landed, cancelled]
    available_seats: map[int] | None
    prices: map[int] | None
    estimated_departure_time_est: str | None
    estimated_arrival_time_est: str | None
    actual_departure_time_est: str | None
    actual_arrival_time_est: str | None
  # tau-bench stores a leg with whatever else the agent put in it.
  Leg: map[any]

tables:
  User:
    key: user_id
    rows_from: users.json.gz
    fields:
      name: Name
      address: map[str]
      email: str
      dob: str
      payment_methods: map[PaymentMethod]
      saved_passengers: list[Person]
      membership: enum[regular, silver, gold]
      reservations: list[str]

  Flight:
    key: flight_number
    rows_from: flights.json.gz
    fields:
      flight_number: str
      origin: str
      destination: str
      scheduled_departure_time_est: str
      scheduled_arrival_time_est: str
      dates: map[Day]

  Reservation:
    key: reservation_id
    rows_from: reservations.json.gz
    fields:
      reservation_id: str
      user_id: ref[User]
      origin: str
      destination: str
      flight_type: enum[one_way, round_trip]
      cabin: Cabin
      flights: list[Leg]
      passengers: any
      payment_history: list[Payment]
      created_at: str
      total_baggages: int
      nonfree_baggages: int
      insurance: enum[yes, no]
      status: enum[cancelled] | None

tools:
  get_user_details:
    domain: customer
    description: Read a customer's profile, with their payment methods and the ids of their reservations.
    params:
      user_id: ref[User]
    do:
      - return: =User[user_id]

  send_certificate:
    domain: customer
    description: Give a customer a travel certificate. It cannot be taken back.
    params:
      user_id: ref[User]
      amount: float
    do:
      - let:
          methods: =User[user_id].payment_methods
          ids: [certificate_3221322, certificate_3221323, certificate_3221324]
          id: =first(id for id in ids if id not in methods)
      - if: id is not None
        then:
          - update: methods
            set:
              =id: {source: certificate, amount: =amount, id: =id}
          - return: Certificate {{ id }} added to user {{ user_id }} with amount {{ amount }}.

  list_all_airports:
    domain: flight
    description: List the airports that are served, by code.
    do:
      - return: {
          SFO: San Francisco, JFK: New York, LAX: Los Angeles, ORD: Chicago, DFW: Dallas,
          DEN: Denver, SEA: Seattle, ATL: Atlanta, MIA: Miami, BOS: Boston,
          PHX: Phoenix, IAH: Houston, LAS: Las Vegas, MCO: Orlando, EWR: Newark,
          CLT: Charlotte, MSP: Minneapolis, DTW: Detroit, PHL: Philadelphia, LGA: LaGuardia}

  search_direct_flight:
    domain: flight
    description: Find the nonstop flights that can be booked on a day, with their seats and fares.
    params: &route
      origin: &airport {type: str, description: A three-letter airport code.}
      destination: *airport
      date: {type: str, description: YYYY-MM-DD.}
    do:
      - return: >-
          =[{**{name: value for name, value in flight.items() if name != 'dates'}, **flight.dates[date]}
          for flight in Flight if flight.origin == origin and flight.destination == destination
          and date in flight.dates and flight.dates[date].status == 'available']

  search_onestop_flight:
    domain: flight
    description: Find the pairs of connecting flights that can be booked from a day, with their seats and fares.
    params: *route
    do:
      # As in tau-bench, times are compared as text, the next day has no leading zero,
      # and the second flight shows the seats and fares of the first one's day.
      - let:
          starts: >-
            =[(one, '2024-05-' + str(int(date[-2:]) + 1) if '+1' in one.scheduled_arrival_time_est else date)
            for one in Flight if one.origin == origin and date in one.dates and one.dates[date].status == 'available']
          ends: =[two for two in Flight if two.destination == destination and date in two.dates]
      - return: >-
          =[[{**{name: value for name, value in flight.items() if name != 'dates'}, **flight.dates[date], 'date': day}
          for flight, day in [(one, date), (two, onward)]]
          for one, onward in starts for two in ends
          if two.origin == one.destination and one.scheduled_arrival_time_est <= two.scheduled_departure_time_est
          and onward in two.dates and two.dates[onward].status == 'available']

  get_reservation_details:
    domain: reservation
    description: Read a reservation, with its flights, passengers, bags and payments.
    params:
      reservation_id: ref[Reservation]
    do:
      - return: =Reservation[reservation_id]

  book_reservation:
    domain: reservation
    description: Book a trip and pay for it. The payments must add up to the fares, insurance and paid bags.
    params:
      user_id: ref[User]
      origin: *airport
      destination: *airport
      flight_type: enum[one_way, round_trip]
      cabin: Cabin
      flights: &flights
        type: list[Leg]
        description: 'Every leg of the trip, in order: [{"flight_number": "...", "date": "YYYY-MM-DD"}].'
      passengers: &passengers
        type: any
        description: 'Everyone who travels: [{"first_name": "...", "last_name": "...", "dob": "YYYY-MM-DD"}].'
      payment_methods:
        type: list[Payment]
        description: How much to take from which of the payment methods in the customer's profile.
      total_baggages: &bags {type: int, description: 'All checked bags, free and paid.'}
      nonfree_baggages: &paid_bags {type: int, description: The checked bags beyond the free allowance.}
      insurance: enum[yes, no]
    do:
      - &is_countable
        require: type_of(passengers) in ('list', 'map', 'str')
        else: Give the passengers as a list.
      - let:
          user: =User[user_id]
          seats: =len(passengers)
          legs: =[]
      - &legs_are_named
        require: all(type_of(leg.get('flight_number')) == 'str' and type_of(leg.get('date')) == 'str' for leg in flights)
        else: Each leg needs a flight_number and a date.
      - for: leg
        in: flights
        do: &price_leg
          - require: leg['flight_number'] in Flight
            else: There is no flight {{ leg['flight_number'] }}.
          - let:
              flight: =Flight[leg['flight_number']]
              day: =flight.dates.get(leg['date'])
          - require: day is not None and day.status == 'available' and day.available_seats and day.prices
            else: Flight {{ flight.flight_number }} cannot be booked for {{ leg['date'] }}.
          - require: day.available_seats[cabin] >= seats
            else: Flight {{ flight.flight_number }} has only {{ day.available_seats[cabin] }} seats left in {{ cabin }}.
          - let:
              legs: "=[*legs, {**leg, 'price': day.prices[cabin], 'origin': flight.origin, 'destination': flight.destination}]"
      - for: payment
        in: payment_methods
        do:
          - let:
              method: =user.payment_methods.get(payment.payment_id)
          - require: method is not None
            else: The customer has no payment method {{ payment.payment_id }}.
          - require: method.source == 'credit_card' or (method.amount or 0) >= payment.amount
            else: "{{ method.id }} holds only {{ method.amount }}."
      - let:
          price: =(sum(leg['price'] for leg in legs) + (30 if insurance == 'yes' else 0)) * seats + 50 * nonfree_baggages
          paid: =sum(payment.amount for payment in payment_methods)
      - require: paid == price
        else: The trip costs {{ price }}, and the payments come to {{ paid }}.
      - for: payment
        in: payment_methods
        do:
          - let:
              source: =user.payment_methods.get(payment.payment_id)
          - require: source is not None
            else: A certificate can be used only once.
          - if: source.source == 'gift_card'
            then:
              - update: source
                set: {amount: =(source.amount or 0) - payment.amount}
          - if: source.source == 'certificate'
            then:
              - delete: user.payment_methods[payment.payment_id]
      # tau-bench has three ids to give. A fourth booking replaces the third.
      - let:
          id: =first((id for id in ['HATHAT', 'HATHAU'] if id not in Reservation), 'HATHAV')
      - if: id in Reservation
        then:
          - delete: Reservation[id]
      - insert: Reservation
        values:
          reservation_id: =id
          user_id: =user_id
          origin: =origin
          destination: =destination
          flight_type: =flight_type
          cabin: =cabin
          flights: =legs
          passengers: =passengers
          payment_history: =payment_methods
          created_at: "2024-05-15T15:00:00"
          total_baggages: =total_baggages
          nonfree_baggages: =nonfree_baggages
          insurance: =insurance
      - append: user.reservations
        value: =id
      - return: =Reservation[id]

  update_reservation_flights:
    domain: reservation
    description: Replace a reservation's flights or cabin, and settle the difference in fares. Name the legs that stay, too.
    params:
      reservation_id: ref[Reservation]
      cabin: Cabin
      flights: *flights
      payment_id: &payment_id
        type: str
        description: The id of a credit card or gift card in the customer's profile.
    do:
      - let:
          booking: =Reservation[reservation_id]
          seats: =len(booking.passengers)
          legs: =[]
      - *legs_are_named
      - for: leg
        in: flights
        do:
          - let:
              kept: >-
                =first(old for old in booking.flights if cabin == booking.cabin
                and old['flight_number'] == leg['flight_number'] and old['date'] == leg['date'])
          - if: kept is None
            then: *price_leg
            else:
              - let:
                  legs: "=[*legs, {**leg, 'price': kept['price'], 'origin': kept['origin'], 'destination': kept['destination']}]"
      - let:
          due: =(sum(leg['price'] for leg in legs) - sum(old['price'] for old in booking.flights)) * seats
      - &find_method
        let:
          method: =User[booking.user_id].payment_methods.get(payment_id)
      - &has_method
        require: method is not None and method.source != 'certificate'
        else: The customer has no credit card or gift card {{ payment_id }}.
      - &debit_gift_card
        if: method.source == 'gift_card'
        then:
          - require: (method.amount or 0) >= due
            else: The gift card holds {{ method.amount }}, and {{ due }} is due.
          - update: method
            set: {amount: =(method.amount or 0) - due}
      - &record_payment
        if: due != 0
        then:
          - append: booking.payment_history
            value: {payment_id: =payment_id, amount: =due}
      # The reservation's cabin stays as it was, as in tau-bench.
      - update: booking
        set: {flights: =legs}
      - return: =booking

  update_reservation_baggages:
    domain: reservation
    description: Set how many bags a reservation has, and charge for the paid ones that are added.
    params:
      reservation_id: ref[Reservation]
      total_baggages: *bags
      nonfree_baggages: *paid_bags
      payment_id: *payment_id
    do:
      - let:
          booking: =Reservation[reservation_id]
          due: =50 * max(0, nonfree_baggages - booking.nonfree_baggages)
      - *find_method
      - *has_method
      - *debit_gift_card
      - *record_payment
      - update: booking
        set: {total_baggages: =total_baggages, nonfree_baggages: =nonfree_baggages}
      - return: =booking

  update_reservation_passengers:
    domain: reservation
    description: Replace a reservation's passengers with as many others.
    params:
      reservation_id: ref[Reservation]
      passengers: *passengers
    do:
      - *is_countable
      - let:
          booking: =Reservation[reservation_id]
      - require: len(passengers) == len(booking.passengers)
        else: The reservation must keep its {{ len(booking.passengers) }} passengers.
      - update: booking
        set: {passengers: =passengers}
      - return: =booking

  cancel_reservation:
    domain: reservation
    description: Cancel every flight of a reservation, and refund its payments.
    params:
      reservation_id: ref[Reservation]
    do:
      - let:
          booking: =Reservation[reservation_id]
          refunds: "=[{'payment_id': paid.payment_id, 'amount': -paid.amount} for paid in booking.payment_history]"
      - update: booking
        set: {status: cancelled, payment_history: =booking.payment_history + refunds}
      - return: =booking

  calculate:
    description: Work out a sum, to two decimal places.
    params:
      expression: {type: str, description: 'Digits, spaces, brackets and + - * / only.'}
    do:
      - let:
          value: =None if expression.strip('0123456789+-*/(). ') else arithmetic(expression)
      - require: value is not None
        else: That is not a sum that can be worked out.
      - return: =str(round(value, 2))

  think:
    description: A scratch pad for your reasoning. It reads nothing and changes nothing.
    params:
      thought: str
    do:
      - return: ""

  transfer_to_human_agents:
    description: Hand the conversation to a person. Use it only when the customer asks for one, or no tool can help.
    ends_conversation: true
    params:
      summary: {type: str, description: What the person needs to know.}
    do:
      - return: Transfer successful
