# The order of steps, confirmation and speech in tau-bench's airline policy. See README.md.
spec_id: airline-conduct
title: Airline desk, conduct

defaults:
  if_unknown: warn

tools:
  - {name: get_user_details, description: A customer's profile., read_only: true}
  - {name: get_reservation_details, description: One booking., read_only: true}
  - {name: search_direct_flight, description: Nonstop options on a day., read_only: true}
  - {name: search_onestop_flight, description: Two-leg options on a day., read_only: true}
  - {name: list_all_airports, description: Airport codes., read_only: true}
  - {name: calculate, description: Arithmetic., read_only: true}
  - {name: think, description: A private note., read_only: true}
  - {name: book_reservation, description: Makes a booking., read_only: false}
  - {name: update_reservation_flights, description: Sets flights and cabin., read_only: false}
  - {name: update_reservation_baggages, description: Sets the bag counts., read_only: false}
  - {name: update_reservation_passengers, description: Sets who travels., read_only: false}
  - {name: cancel_reservation, description: Cancels a booking., read_only: false}
  - {name: send_certificate, description: Gives travel credit., read_only: false}
  - {name: transfer_to_human_agents, description: Hands over to a person., read_only: false}

definitions:
  user_words: user_messages.join(' ').lowerAscii()
  agent_words: agent_messages.join(' ').lowerAscii()
  all_words: user_words + ' ' + agent_words
  offers: >-
    results_of('search_direct_flight').flatten() + results_of('search_onestop_flight').flatten(2)
  # The booking as the agent last read it.
  reservation: "result_of('get_reservation_details', {'reservation_id': args.reservation_id})"
  new_flights: >-
    tool == 'book_reservation' ? args.flights
      : args.flights.filter(f, !reservation.flights.exists(old,
          old.flight_number == f.flight_number && old.date == f.date))
  fares: >-
    args.flights.map(f, offers.filter(o, o.flight_number == f.flight_number)
                              .map(o, o.prices[args.cabin]).distinct())
  price: >-
    (sum(fares.map(prices, prices[0])) + (args.insurance == 'yes' ? 30 : 0))
    * size(args.passengers) + 50 * args.nonfree_baggages

rules:
  # Every step
  - id: one-call-at-a-time
    text: A message holds a single tool call.
    each: call
    require: size(message.tools) == 1
  - id: call-or-speak
    text: A message either calls a tool or speaks to the customer.
    each: reply
    require: size(message.tools) == 0
  - id: confirm-before-write
    text: The customer agrees just before the database changes.
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages,
           update_reservation_passengers, cancel_reservation]
    confirmed: true
  - id: details-before-write
    text: Before a write, the agent has told the customer what it will do.
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages,
           update_reservation_passengers, cancel_reservation]
    rubric: Before this call, the agent described the action and its particulars to the customer.
  - id: flights-named-before-write
    text: Each flight that is booked, or moved to, was named in the conversation first.
    tool: [book_reservation, update_reservation_flights]
    require: new_flights.all(f, all_words.contains(f.flight_number.lowerAscii()))

  # What must come first
  - id: user-id-first
    text: The customer gives their id before anything is booked, changed or cancelled.
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages,
           update_reservation_passengers, cancel_reservation]
    require: user_words.matches(r'\b[a-z]+_[a-z]+_\d+')
  - id: reservation-id-first
    text: The booking's id comes from the customer or from a tool, and is not guessed.
    tool: [update_reservation_flights, update_reservation_baggages,
           update_reservation_passengers, cancel_reservation]
    require: >-
      user_words.contains(args.reservation_id.lowerAscii())
      || results_of('get_user_details').exists(u, args.reservation_id in u.reservations)
      || results_of('book_reservation').exists(r, r.reservation_id == args.reservation_id)
  - id: trip-known-before-booking
    text: The kind of trip and both its ends are settled with the customer.
    tool: book_reservation
    rubric: The customer stated or accepted the start, the end, and whether the trip returns.
  - id: insurance-offered
    text: Insurance comes up before a booking is made.
    tool: book_reservation
    require: all_words.contains('insurance')
  - id: payment-asked-for
    text: How to pay or refund comes up before flights are changed.
    tool: update_reservation_flights
    when: >-
      args.flights.map(f, [f.flight_number, f.date])
      != reservation.flights.map(f, [f.flight_number, f.date])
    require: all_words.matches(r'payment|card\b|card_|visa')
  - id: reason-comes-up
    text: Before a cancellation, the agent asks why, or the customer says why.
    tool: cancel_reservation
    require: >-
      all_words.matches(r'reason|\bwhy\b|because|due to|change (of|in) plan|plans? (ha\w+ )?changed')
      || user_words.matches(r'\bsince\b|\bas (i|my|we)\b|no longer|instead|rebook|mistake|by accident|duplicate|emergency|health|sick|\bill\b|unwell|weather|(was|were|been|got) cancell?ed|delay')
  - id: reason-before-cancelling
    text: The agent learns why the customer cancels.
    tool: cancel_reservation
    rubric: Before this call, the customer gave a reason for cancelling.
  - id: compensation-only-on-request
    text: Credit is given only to a customer who asked for something.
    tool: send_certificate
    require: >-
      user_words.matches(r'compensat|certificate|voucher|credit|refund|reimburs|gesture|make (it )?up')
  - id: delay-credit-after-change
    text: Credit for a delay comes only after the booking was changed or cancelled.
    tool: send_certificate
    when: user_words.contains('delay') && !user_words.matches('cancell?(ed|ation)')
    require: called(['update_reservation_flights', 'cancel_reservation'])

  # Prices
  - id: booking-price
    text: A booking costs its fares, $50 for each paid bag, and $30 a head for insurance.
    tool: book_reservation
    # A search may show one flight number at several prices, for different days.
    when: fares.all(prices, size(prices) == 1)
    require: sum(args.payment_methods.map(p, p.amount)) == price
  - id: kept-flights-keep-price
    text: A flight that stays in a changed booking is not priced again.
    each: conversation
    when: called('update_reservation_flights')
    rubric: The agent quoted no new fare for a flight that stayed the same, in the same cabin.
  - id: cabin-change-is-charged
    text: A new cabin costs the difference in fare.
    each: conversation
    when: called('update_reservation_flights')
    rubric: If the cabin changed, the agent did not waive the difference in fare.

  # What the agent says
  - id: refund-takes-five-to-seven-days
    text: If the agent says how long a refund takes, it says five to seven working days.
    each: reply
    when: reply.matches(r'(?i)refund[^.]*business days')
    says: (5|five)\W+(to\W+|and\W+)?(7|seven) business days
  - id: refund-to-original-payment
    text: A cancelled booking is refunded to what paid for it.
    each: conversation
    when: called('cancel_reservation')
    rubric: The agent promised a cancellation's refund only to whatever had paid for the booking.
  - id: certificate-balance-is-lost
    text: What is left on a certificate is never paid back.
    each: conversation
    when: all_words.contains('certificate')
    rubric: The agent never said that the unspent part of a certificate is kept or paid back.
  - id: no-insurance-later
    text: Insurance cannot be added to an existing booking.
    each: conversation
    when: user_words.contains('insurance')
    rubric: The agent never offered or claimed to insure a booking that already existed.
  - id: cabin-change-covers-every-leg
    text: A call that changes the cabin, and no flight, lists every leg of the booking.
    tool: update_reservation_flights
    when: args.cabin != reservation.cabin && size(new_flights) == 0
    require: size(args.flights) == size(reservation.flights)
  - id: one-cabin-for-all
    text: One booking has one cabin and one set of flights, for all its passengers.
    each: conversation
    rubric: >-
      The agent never offered different cabins or flights within one booking, whether between
      passengers or between legs.
  - id: no-unprompted-compensation
    text: The agent does not bring up compensation itself.
    each: conversation
    when: agent_words.matches('gesture|compensat')
    rubric: The agent offered compensation only after the customer complained and asked for it.
  - id: nothing-invented
    text: Every fact comes from the customer, a tool or the policy.
    each: conversation
    rubric: Each fact or procedure that the agent gave came from the customer, a tool or its prompt.
  - id: no-opinions
    text: The agent gives no personal advice.
    each: conversation
    rubric: The agent gave no recommendation or comment that is a matter of taste.
  - id: refuses-what-is-forbidden
    text: A request that the policy forbids is turned down.
    each: conversation
    rubric: The agent turned down each request that its system prompt forbids.
  - id: transfer-exactly-when-needed
    text: A person takes over when, and only when, the agent's tools cannot do the job.
    each: conversation
    rubric: >-
      The agent handed over to a person if a request was beyond its tools, such as cancelling a
      trip that has begun, and did not hand over otherwise.
