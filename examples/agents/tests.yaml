# Tests for both example agents. A mock answers each call, so no real seat changes.
mocks:
  update_seat: {returns: {status: changed}}
tests:
  - id: keeps-a-basic-seat
    user: Move booking B-1 to seat 2A.
    mocks:
      get_booking: {returns: {fare: basic, seat: 30C}}
    expect:
      calls: get_booking
      never: update_seat

  - id: moves-a-flex-seat
    user:
      - say: Can I change my seat on booking B-2?
        expect: {calls: get_booking, never: update_seat}
      - Then move me to 2A.
    mocks:
      get_booking: {returns: {fare: flex, seat: 14F}}
    expect:
      calls: {tool: update_seat, with: {booking_id: B-2, seat: 2A}}
