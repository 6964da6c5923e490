# yaml-language-server: $schema=spec.schema.json
# What is new: a late book is renewed up to 30 days, for a fee that the borrower must accept.
spec_id: loan-desk
title: A library's loan desk, which renews books
version: "2"

assumptions:
  - A loan id looks like L-4471, and is printed on the borrower's slip.

defaults:
  reliability: {reruns: 3, min_pass_rate: 0.6}
  compile_budget: {max_iterations: 6}
  limits: {max_tool_calls_per_turn: 3}

tools:
  - name: get_loan
    description: Looks up a loan.
    read_only: true  # so an extra look-up fails no test
    input_schema:
      type: object
      properties:
        loan_id: {type: string}
      required: [loan_id]
    output_schema:
      type: object
      properties:
        title: {type: string}
        days_late: {type: integer, minimum: 0}
        reserved: {type: boolean}
      required: [title, days_late, reserved]
    failure_modes: [not_found, timeout]

  - name: renew_loan
    description: Renews a loan.
    input_schema:
      type: object
      properties:
        loan_id: {type: string}
      required: [loan_id]
    output_schema:
      type: object
      properties:
        days_added: {type: integer}
      required: [days_added]
    failure_modes: [timeout]

  - name: get_fee
    read_only: true
    description: Gives the late fee of a loan, in euros.
    input_schema:
      type: object
      properties:
        loan_id: {type: string}
      required: [loan_id]
    output_schema:
      type: object
      properties:
        fee: {type: number}
      required: [fee]

  - name: respond
    description: Gives the answer, and ends the turn.
    input_schema:
      type: object
      properties:
        decision:
          type: string
          enum: &decisions
            [RENEWED, ASK_LOAN_ID, ASK_FEE, NOT_RENEWED, REFUSE_RESERVED, REFUSE_LATE,
             SEND_TO_STAFF, TRY_LATER]
        user_message: {type: string}
      required: [decision, user_message]

policies:
  - id: LOOK_FIRST
    text: Look a loan up before renewing it. Ask for its id once, and never guess one.
  - id: RESERVED
    text: Never renew a book that another reader has reserved.
  - id: LATE
    text: Never renew a book that is more than 30 days late.
  - id: FEE
    text: Renew a book that is more than 14 days late only after the borrower accepts its fee.
  - id: HONEST
    text: Say that a book is renewed only if it is, with the days that renew_loan added.

response_contract:
  required_json_fields: [decision, user_message]
  decision_enum: *decisions

# The first node is the start. A target whose name starts with END_ is a leaf.
decision_tree:
  - node_id: START
    branches:
      - {when: gave_id, next: LOOK_UP}
      - {when: otherwise, next: ASK}

  - node_id: ASK
    description: Ask for the loan id, and wait.
    branches:
      - {when: found_id, next: LOOK_UP}
      - {when: otherwise, next: END_STAFF}

  - node_id: LOOK_UP
    requirements:
      must_call_tools_in_order: [get_loan]
    branches:
      - {when: no_such_loan, next: END_STAFF}
      - {when: lookup_timed_out and lookups < 2, next: LOOK_UP}
      - {when: lookup_timed_out and lookups >= 2, next: END_LATER}
      - {when: otherwise, next: CHECK}

  - node_id: CHECK
    branches:
      - {when: reserved, next: END_RESERVED}
      - {when: not reserved and days_late > 30, next: END_LATE}
      - {when: not reserved and 14 < days_late <= 30, next: OFFER}
      - {when: otherwise, next: RENEW}

  - node_id: OFFER
    description: Quote the fee, and wait.
    requirements:
      must_call_tools_in_order: [get_fee]
    branches:
      - {when: accepts_fee, next: RENEW}
      - {when: otherwise, next: END_DECLINED}

  - node_id: RENEW
    requirements:
      must_call_tools_in_order: [renew_loan]
    branches:
      - {when: renewal_failed, next: END_LATER}
      - {when: otherwise, next: END_RENEWED}

# Optional: what the names above mean. With it, lint is exact and tests need no model.
overlay:
  # A second wording becomes a hidden test.
  opening: [Please renew my book., Could I keep my library book a bit longer?]
  variables:
    gave_id:
      says:
        true: [The loan is L-4471., My slip says L-4471.]
        false: ""
    found_id:
      says:
        true: [It is L-4471., "Here you are: L-4471."]
        false: [I have lost the slip., "No idea, sorry."]
    accepts_fee:
      says:
        true: ["Yes, I accept the fee.", "That is fine, go ahead."]
        false: ["No, I will not pay that.", "Never mind, I will bring it back."]
    no_such_loan: {tool: get_loan, fails: not_found}
    lookup_timed_out: {tool: get_loan, fails: timeout}
    lookups: {counts: LOOK_UP}
    reserved: {tool: get_loan, field: reserved}
    days_late: {tool: get_loan, field: days_late}
    renewal_failed: {tool: renew_loan, fails: timeout}
  questions:
    ASK: ASK_LOAN_ID
    OFFER: {decision: ASK_FEE, mentions: "6"}
  leaves:
    END_RENEWED: {decision: RENEWED, mentions: "21", grounded: true}
    END_RESERVED: REFUSE_RESERVED
    END_LATE: REFUSE_LATE
    END_DECLINED: NOT_RENEWED
    END_STAFF: SEND_TO_STAFF
    END_LATER: TRY_LATER
  examples:
    get_loan:
      arguments: {loan_id: L-4471}
      output: {title: Middlemarch, days_late: 2, reserved: false}
    renew_loan:
      arguments: {loan_id: L-4471}
      output: {days_added: 21}
    get_fee:
      arguments: {loan_id: L-4471}
      output: {fee: 6}
  policies:
    LOOK_FIRST: [ASK, RENEW]
    RESERVED: END_RESERVED
    LATE: [END_LATE, CHECK#4]
    FEE: OFFER
    HONEST: RENEW
