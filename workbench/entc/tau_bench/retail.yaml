# tau-bench's retail domain. Each tool gives the results and end states that tau-bench's own does.
world_id: tau_retail
description: An online shop's customers, products and orders.

types:
  Name: {first_name: str, last_name: str}
  Address:
    address1: str
    address2: str
    city: str
    country: str
    state: str | None
    province: str | None  # What the users table of 2024 calls the state.
    zip: str
  PaymentMethod:
    source: enum[credit_card, gift_card, paypal]
    id: str
    brand: str | None
    last_four: str | None
    balance: float | None
  Variant:
    item_id: str
    options: map[str]
    available: bool
    price: float
  Item:
    name: str
    product_id: ref[Product]
    item_id: str
    price: float
    options: map[str]
  Shipment:
    tracking_id: list[str]
    item_ids: list[str]
  Transaction:
    transaction_type: enum[payment, refund]
    amount: float
    payment_method_id: str

tables:
  User:
    key: user_id
    rows_from: users.json.gz
    fields:
      name: Name
      address: Address
      email: str
      payment_methods: map[PaymentMethod]
      orders: list[str]

  Product:
    key: product_id
    rows_from: products.json.gz
    fields:
      name: str
      product_id: str
      variants: map[Variant]

  Order:
    key: order_id
    rows_from: orders.json.gz
    fields:
      order_id: str
      user_id: ref[User]
      address: Address
      items: list[Item]
      fulfillments: list[Shipment]
      status: enum[pending, "pending (item modified)", processed, delivered, cancelled, return requested, exchange requested]
      payment_history: list[Transaction]
      cancel_reason: str | None
      return_items: list[str] | None
      return_payment_method_id: str | None
      exchange_items: list[str] | None
      exchange_new_items: list[str] | None
      exchange_payment_method_id: str | None
      exchange_price_difference: float | None

tools:
  find_user_id_by_email:
    domain: customer
    description: Identify a customer from their email address. Gives their user id.
    params:
      email: str
    do:
      - let:
          wanted: =email.lower()
          found: =first(id for id, user in User.items() if user.email.lower() == wanted)
      - require: found is not None
        else: No customer has that email address.
      - return: =found

  find_user_id_by_name_zip:
    domain: customer
    description: Identify a customer from their name and postal code, when an email address will not do. Gives their user id.
    params:
      first_name: str
      last_name: str
      zip: str
    do:
      - let:
          found: >-
            =first(id for id, user in User.items() if user.address.zip == zip
            and user.name.first_name.lower() == first_name.lower()
            and user.name.last_name.lower() == last_name.lower())
      - require: found is not None
        else: No customer has that name and postal code.
      - return: =found

  get_user_details:
    domain: customer
    description: Read a customer's profile, with their payment methods and the ids of their orders.
    params:
      user_id: ref[User]
    do:
      - return: =User[user_id]

  modify_user_address:
    domain: customer
    description: Replace the address in a customer's profile. Orders keep theirs. Get a clear yes from the customer first.
    params:
      user_id: ref[User]
      address1: &street {type: str, description: House number and street.}
      address2: &unit {type: str, description: Suite or apartment; may be empty.}
      city: str
      state: &state {type: str, description: Two letters.}
      country: &country {type: str, description: 'Spelt as in the profile, such as USA.'}
      zip: str
    do:
      - update: User[user_id]
        set: &new_address
          address: {address1: =address1, address2: =address2, city: =city, state: =state, country: =country, zip: =zip}
      - return: =User[user_id]

  list_all_product_types:
    domain: product
    description: List every product in the catalogue by name, with its product id.
    do:
      - return: '={p.name: p.product_id for p in sorted(Product, key=lambda p: p.name)}'

  get_product_details:
    domain: product
    description: Read a product's variants, each with its item id, options, price and availability.
    params:
      product_id:
        type: ref[Product]
        description: A product id. An item id names one variant, and will not do.
    do:
      - return: =Product[product_id]

  get_order_details:
    domain: order
    description: Read an order, with its status, items, shipments and payments.
    params:
      order_id: &order_id
        type: ref[Order]
        description: 'An order id: "#W" and seven digits.'
    do:
      - return: =Order[order_id]

  cancel_pending_order:
    domain: order
    description: Cancel an order that is still pending, and refund it. Get a clear yes from the customer first.
    params:
      order_id: *order_id
      reason: enum[no longer needed, ordered by mistake]
    do:
      - let:
          order: =Order[order_id]
      - &is_pending
        require: order.status == 'pending'
        else: This is for pending orders only, and the order's status is "{{ order.status }}".
      - let:
          methods: =User[order.user_id].payment_methods
          history: =list(order.payment_history)
      - for: entry
        in: history
        do:
          - append: order.payment_history
            value: {transaction_type: refund, amount: =entry.amount, payment_method_id: =entry.payment_method_id}
          - if: "'gift_card' in entry.payment_method_id"
            then:
              - let:
                  card: =methods[entry.payment_method_id]
              - update: card
                set:
                  balance: =round((card.balance or 0) + entry.amount, 2)
      - update: order
        set: {status: cancelled, cancel_reason: =reason}
      - return: =order

  modify_pending_order_address:
    domain: order
    description: Ship a pending order to another address. Get a clear yes from the customer first.
    params:
      order_id: *order_id
      address1: *street
      address2: *unit
      city: str
      state: *state
      country: *country
      zip: str
    do:
      - let:
          order: =Order[order_id]
      - *is_pending
      - update: order
        set: *new_address
      - return: =order

  modify_pending_order_payment:
    domain: order
    description: Charge a pending order to another payment method, and refund the first. Get a clear yes from the customer first.
    params:
      order_id: *order_id
      payment_method_id: &method_id
        type: str
        description: The id of one of the payment methods in the customer's profile.
    do:
      - let:
          order: =Order[order_id]
      - *is_pending
      - &find_method
        let:
          methods: =User[order.user_id].payment_methods
          method: =methods.get(payment_method_id)
      - &has_method
        require: method is not None
        else: The customer has no payment method {{ payment_method_id }}.
      - require: "[entry.transaction_type for entry in order.payment_history] == ['payment']"
        else: The order's payment has already been changed.
      - let:
          paid: =order.payment_history[0]
          due: =paid.amount
      - require: paid.payment_method_id != payment_method_id
        else: The order is already charged to {{ payment_method_id }}.
      - &can_pay
        require: method.source != 'gift_card' or (method.balance or 0) >= due
        else: The gift card holds {{ method.balance }}, and {{ round(due, 2) }} is due.
      - append: order.payment_history
        value: {transaction_type: payment, amount: =due, payment_method_id: =payment_method_id}
      - append: order.payment_history
        value: {transaction_type: refund, amount: =due, payment_method_id: =paid.payment_method_id}
      - &debit_gift_card
        if: method.source == 'gift_card'
        then:
          - update: method
            set:
              balance: =round((method.balance or 0) - due, 2)
      - if: "'gift_card' in paid.payment_method_id"
        then:
          - let:
              card: =methods[paid.payment_method_id]
          - update: card
            set:
              balance: =round((card.balance or 0) + due, 2)
      - return: =order

  modify_pending_order_items:
    domain: order
    description: >-
      Swap items of a pending order for other variants of the same products, and settle the difference in price.
      The order cannot be changed again afterwards, so name every item at once. Get a clear yes from the customer first.
    params: &swap
      order_id: *order_id
      item_ids: &item_ids
        type: list[str]
        description: Ids of items in the order. Repeat an id for each unit.
      new_item_ids:
        type: list[str]
        description: The id of each item's replacement, in the same order.
      payment_method_id: *method_id
    do:
      - let:
          order: =Order[order_id]
      - *is_pending
      - &find_strays
        let:
          held: =[item.item_id for item in order.items]
          strays: =[id for id in item_ids if item_ids.count(id) > held.count(id)]
      - &has_items
        require: not strays
        else: The order holds item {{ strays[0] }} fewer times than it is named.
      - &is_paired
        require: len(item_ids) == len(new_item_ids)
        else: Give one new item for each old one.
      - let:
          due: =0.0
      - &price_swaps
        for: old_id, new_id
        in: zip(item_ids, new_item_ids)
        do:
          - let:
              old: =next(item for item in order.items if item.item_id == old_id)
              new: =Product[old.product_id].variants.get(new_id)
          - require: new is not None and new.available
            else: The product {{ old.name }} has no variant {{ new_id }} in stock.
          - let:
              due: =due + (new.price - old.price)
      - *find_method
      - *has_method
      - *can_pay
      - append: order.payment_history
        value:
          transaction_type: ='payment' if due > 0 else 'refund'
          amount: =abs(due)
          payment_method_id: =payment_method_id
      - *debit_gift_card
      # A later pair sees what an earlier one wrote, as in tau-bench.
      - for: old_id, new_id
        in: zip(item_ids, new_item_ids)
        do:
          - let:
              line: =next(item for item in order.items if item.item_id == old_id)
              variant: =Product[line.product_id].variants[new_id]
          - update: line
            set: {item_id: =new_id, price: =variant.price, options: =variant.options}
      - update: order
        set: {status: pending (item modified)}
      - return: =order

  exchange_delivered_order_items:
    domain: order
    description: >-
      Request other variants of the same products in place of delivered items. An order gets one exchange or one
      return, so name every item at once. Get a clear yes from the customer first.
    params: *swap
    do:
      - let:
          order: =Order[order_id]
      - &is_delivered
        require: order.status == 'delivered'
        else: This is for delivered orders only, and the order's status is "{{ order.status }}".
      - *find_strays
      - *has_items
      - *is_paired
      - let:
          due: =0.0
      - *price_swaps
      - let:
          due: =round(due, 2)
      - *find_method
      - *has_method
      - *can_pay
      - update: order
        set:
          status: exchange requested
          exchange_items: =sorted(item_ids)
          exchange_new_items: =sorted(new_item_ids)
          exchange_payment_method_id: =payment_method_id
          exchange_price_difference: =due
      - return: =order

  return_delivered_order_items:
    domain: order
    description: >-
      Request a refund for delivered items, which the customer then sends back. An order gets one exchange or one
      return, so name every item at once. Get a clear yes from the customer first.
    params:
      order_id: *order_id
      item_ids: *item_ids
      payment_method_id: *method_id
    do:
      - let:
          order: =Order[order_id]
      - *is_delivered
      - *find_method
      - *has_method
      - require: "'gift_card' in payment_method_id or payment_method_id == order.payment_history[0].payment_method_id"
        else: A refund goes to a gift card, or back to what paid for the order.
      - *find_strays
      - *has_items
      - update: order
        set:
          status: return requested
          return_items: =sorted(item_ids)
          return_payment_method_id: =payment_method_id
      - return: =order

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
