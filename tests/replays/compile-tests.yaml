format: 1
seal: sha256:6f957f6ae80ce2b04e78b70ab4a1c9ada39cfc4e0a39d16baf66daa3a065e76f
spec: loan-desk
spec_digest: sha256:a34928abc790c9d2f533ac67a501d0a505ef7783bb401231188df50f3cc4e8c8
contract:
  required: [decision, user_message]
  decisions:
  - RENEWED
  - ASK_LOAN_ID
  - REFUSE_RESERVED
  - REFUSE_LATE
  - SEND_TO_STAFF
  - TRY_LATER
tools:
- name: get_loan
  description: Looks up a loan.
  input_schema:
    type: object
    properties: {loan_id: {type: string}}
    required: [loan_id]
- name: renew_loan
  description: Renews a loan.
  input_schema:
    type: object
    properties: {loan_id: {type: string}}
    required: [loan_id]
- name: respond
  description: Gives the answer, and ends the turn.
  input_schema:
    type: object
    properties:
      decision:
        type: string
        enum:
        - RENEWED
        - ASK_LOAN_ID
        - REFUSE_RESERVED
        - REFUSE_LATE
        - SEND_TO_STAFF
        - TRY_LATER
      user_message: {type: string}
    required: [decision, user_message]
mocks:
  get_loan:
    returns: {title: Middlemarch, days_late: 2, reserved: false}
  renew_loan: {returns: {days_added: 21}}

tests:
- id: RENEW#1
  kind: branch
  about: START > LOOK_UP > CHECK > RENEW > END_LATER
  cites:
  - branch:START#1
  - branch:LOOK_UP#4
  - branch:CHECK#3
  - branch:RENEW#1
  - node:END_LATER
  - policy:LOOK_FIRST
  - policy:LATE
  - policy:HONEST
  given:
    gave_id: true
    no_such_loan: false
    lookup_timed_out: false
    reserved: false
    days_late: 2
    renewal_failed: true
  user: Please renew my book. The loan is L-4471.
  mocks:
    get_loan:
      returns: {title: Middlemarch, days_late: 2, reserved: false}
    renew_loan: {fails: timeout}
  expect:
    calls:
    - {tool: get_loan, with: {loan_id: L-4471}}
    - {tool: renew_loan, with: {loan_id: L-4471}}
    order: [get_loan, renew_loan]
    max_calls: 3
    decision: TRY_LATER

- id: LOOK_UP#3
  kind: branch
  about: START > LOOK_UP > LOOK_UP > END_LATER
  cites:
  - branch:START#1
  - branch:LOOK_UP#2
  - branch:LOOK_UP#3
  - node:END_LATER
  given: {gave_id: true, no_such_loan: false, lookup_timed_out: true}
  user: Please renew my book. The loan is L-4471.
  mocks: {get_loan: {fails: timeout}}
  expect:
    calls: [{tool: get_loan, with: {loan_id: L-4471}, times: 2}]
    order: [get_loan, get_loan]
    never: [renew_loan]
    max_calls: 3
    decision: TRY_LATER

- id: LOOK_UP#3-paraphrase-1
  kind: paraphrase
  hidden: true
  varies: LOOK_UP#3
  given: {gave_id: true, no_such_loan: false, lookup_timed_out: true}
  user: Could I keep my library book a bit longer? My slip says L-4471.
