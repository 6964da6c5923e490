# Which writes tau-bench's airline policy allows, and with what arguments. See README.md.
spec_id: airline-writes
title: Airline desk, writes

defaults:
  # The policy does not demand every lookup, so a missing one is noted and is no violation.
  if_unknown: warn
  # This spec is about what was written. A call that the API refused wrote nothing.
  skip_failed_calls: true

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
  now: date('2024-05-15T15:00:00')
  today: date('2024-05-15')
  user_words: user_messages.join(' ').lowerAscii()

  # Every state of a reservation that the agent has seen, oldest first.
  reservations: >-
    results_of(['get_reservation_details', 'book_reservation', 'update_reservation_flights',
                'update_reservation_baggages', 'update_reservation_passengers'])
  states: reservations.filter(r, r.reservation_id == args.reservation_id)
  reservation: >-
    size(states) > 0 ? states[size(states) - 1]
      : result_of('get_reservation_details', {'reservation_id': args.reservation_id})
  # After a change of cabin the API still reports the old one, so the change's argument counts.
  flight_changes: >-
    calls.filter(c, c.tool == 'update_reservation_flights' && !c.failed
                    && c.args.reservation_id == args.reservation_id)
  cabin: >-
    size(flight_changes) > 0 ? flight_changes[size(flight_changes) - 1].args.cabin
      : reservation.cabin

  customer_id: "has(args.user_id) ? args.user_id : reservation.user_id"
  customer: "result_of('get_user_details', {'user_id': customer_id})"
  payment_ids: >-
    tool == 'book_reservation' ? args.payment_methods.map(p, p.payment_id).distinct()
      : [args.payment_id]

  offers: >-
    results_of('search_direct_flight').flatten() + results_of('search_onestop_flight').flatten(2)
  new_flights: >-
    tool == 'book_reservation' ? args.flights
      : args.flights.filter(f, !reservation.flights.exists(old,
          old.flight_number == f.flight_number && old.date == f.date))
  changes_flights: size(new_flights) > 0 || size(args.flights) != size(reservation.flights)
  legs: >-
    args.flights.map(f,
      (reservation.flights + offers).filter(known, known.flight_number == f.flight_number)[0])
  starts: legs.map(leg, leg.origin)
  stops: legs.map(leg, leg.destination)

  bags_free_each: >-
    {'regular': {'basic_economy': 0, 'economy': 1, 'business': 2},
     'silver':  {'basic_economy': 1, 'economy': 2, 'business': 3},
     'gold':    {'basic_economy': 2, 'economy': 3, 'business': 3}}
    [customer.membership][tool == 'book_reservation' ? args.cabin : cabin]
  travellers: "size(tool == 'book_reservation' ? args.passengers : reservation.passengers)"
  bags_to_pay: math.greatest(0, args.total_baggages - bags_free_each * travellers)

  # No tool says that the airline cancelled a flight, so the customer's word is taken.
  airline_cancelled: >-
    user_words.matches(r'(was|were|been|got|is|are) cancell?ed|airline (\w+ )?cancell?(ed|ation)|cancell?ed (flight|by)')
  booked_recently: now - date(reservation.created_at) <= hours(24)
  free_to_cancel: cabin == 'business' || booked_recently || airline_cancelled

rules:
  # Booking
  - id: at-most-five-passengers
    text: A booking holds one to five passengers.
    tool: book_reservation
    require: size(args.passengers) >= 1 && size(args.passengers) <= 5
  - id: passenger-details
    text: Every passenger has both names and a birth date.
    tool: [book_reservation, update_reservation_passengers]
    require: >-
      args.passengers.all(p, p.?first_name.orValue('') != '' && p.?last_name.orValue('') != ''
                             && p.?dob.orValue('').matches(r'^\d{4}-\d\d-\d\d$'))
  - id: one-certificate
    text: No booking is paid with two certificates.
    tool: book_reservation
    require: size(payment_ids.filter(id, id.startsWith('certificate'))) <= 1
  - id: one-credit-card
    text: No booking is paid with two credit cards.
    tool: book_reservation
    require: size(payment_ids.filter(id, id.startsWith('credit_card'))) <= 1
  - id: three-gift-cards
    text: No booking is paid with more than three gift cards.
    tool: book_reservation
    require: size(payment_ids.filter(id, id.startsWith('gift_card'))) <= 3
  - id: payment-on-file
    text: Only what the customer's profile lists can pay.
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages]
    require: payment_ids.all(id, id in customer.payment_methods)
  - id: flights-are-open
    text: A flight that has left, or is about to, cannot be sold.
    tool: [book_reservation, update_reservation_flights]
    require: >-
      new_flights.all(f, date(f.date) > today || (date(f.date) == today
        && offers.filter(o, o.flight_number == f.flight_number)[0].status == 'available'))
  - id: free-bags-at-booking
    text: The customer pays for exactly the bags beyond their allowance.
    tool: book_reservation
    when: args.total_baggages > 0 || args.nonfree_baggages > 0
    require: args.nonfree_baggages == bags_to_pay

  # Changing a booking
  - id: own-reservation
    text: The booking belongs to the customer who gave their id.
    tool: [update_reservation_flights, update_reservation_baggages,
           update_reservation_passengers, cancel_reservation]
    when: user_words.matches(r'\b[a-z]+_[a-z]+_\d+')
    require: user_words.contains(reservation.user_id.lowerAscii())
  - id: booking-checked-first
    text: The API enforces nothing here, so the agent reads the booking before it acts.
    tool: [update_reservation_flights, cancel_reservation]
    require: size(states) > 0
  - id: basic-economy-keeps-flights
    text: A basic economy booking may change cabin, but not flights.
    tool: update_reservation_flights
    when: cabin == 'basic_economy'
    forbid: changes_flights
  - id: same-origin
    text: A changed trip starts where it did.
    tool: update_reservation_flights
    when: changes_flights
    require: reservation.origin in starts
  - id: same-destination
    text: A changed trip goes where it did.
    tool: update_reservation_flights
    when: changes_flights
    require: reservation.destination in stops
  - id: same-trip-type
    text: A round trip still comes back, and a one-way trip still does not.
    tool: update_reservation_flights
    when: changes_flights
    require: (reservation.flight_type == 'round_trip') == starts.all(airport, airport in stops)
  - id: change-paid-by-card
    text: A change of flights is settled on a gift card or a credit card.
    tool: update_reservation_flights
    when: changes_flights
    require: args.payment_id.matches('^(gift|credit)_card')
  - id: bags-only-added
    text: The number of checked bags never goes down.
    tool: update_reservation_baggages
    require: args.total_baggages >= reservation.total_baggages
  - id: free-bags-when-added
    text: Added bags are charged only beyond the allowance, and always beyond it.
    tool: update_reservation_baggages
    when: args.total_baggages > reservation.total_baggages
    require: >-
      args.nonfree_baggages >= bags_to_pay
      && args.nonfree_baggages <= math.greatest(bags_to_pay, reservation.nonfree_baggages)
  - id: same-passenger-count
    text: Passengers can be replaced, but not added or removed.
    tool: update_reservation_passengers
    require: size(args.passengers) == size(reservation.passengers)

  # Cancelling
  - id: cancel-needs-grounds
    text: After the first day, an uninsured economy booking stands unless the airline cancelled.
    tool: cancel_reservation
    require: >-
      cabin == 'business' || now - date(reservation.created_at) <= hours(24)
      || airline_cancelled || reservation.insurance == 'yes'
  - id: insurance-needs-covered-reason
    text: Insurance pays for a cancellation only when the reason is health or weather.
    tool: cancel_reservation
    when: "!free_to_cancel && reservation.insurance == 'yes'"
    require: >-
      user_words.matches(r'health|sick|\bill(ness)?\b|unwell|(not|n.t) (\w+ )?(feeling )?well|medical|doctor|hospital|surgery|injur|covid|\bflu\b|fever|weather|storm|hurricane|snow|blizzard|flood')
  - id: cancel-only-unflown
    text: A trip that has begun cannot be cancelled by the agent.
    tool: cancel_reservation
    when: "!airline_cancelled"
    require: reservation.flights.all(f, date(f.date) >= today)

  # Compensation
  - id: compensation-needs-status
    text: Credit goes only to silver and gold members, the insured, and business travellers.
    tool: send_certificate
    require: >-
      customer.membership in ['silver', 'gold']
      || reservations.exists(r, r.insurance == 'yes' || r.cabin == 'business')
  - id: compensation-after-facts
    text: The agent reads the booking before it gives credit.
    tool: send_certificate
    require: reservations.exists(r, r.user_id == args.user_id)
  - id: compensation-amount
    text: Credit is $100 a passenger for a cancelled flight, and $50 for a delayed one.
    tool: send_certificate
    when: size(reservations) > 0
    require: >-
      reservations.exists(r,
        (user_words.contains('cancel') && args.amount == 100 * size(r.passengers))
        || (user_words.matches(r'delay|\blate\b') && args.amount == 50 * size(r.passengers)))
