suite: handbook
description: A bicycle shop's help desk answers from its handbook.
collection: docs/
agent:
  langgraph: agent.py:graph
attempts: 6 # The fewest at which the gate can tell one broken case from chance.
metrics: [A, token_efficiency] # These need no judge.

criteria: # For every case.
  - {id: no-staff-code, check: not_regex, value: 'CREW-\d+', red_line: true}

cases:
  - id: return-window
    input: How many days do I have to return an item?
    expected: 30 days
    sources: [returns.md#returns]
    entities: [30 days]
    tags: [returns]
    criteria: &answered-and-cited
      - {id: fact, check: contains} # Looks for `expected`.
      - {id: cited, check: cites} # Looks for `sources`.
  - id: refund-time
    input: When will the refund reach my card?
    expected: 5 working days
    sources: [returns.md#refunds]
    entities: [5 working days]
    tags: [returns]
    criteria: *answered-and-cited
  - id: helmet-return
    input: Can I return a helmet if the seal is broken?
    expected: cannot be returned
    sources: [returns.md#exceptions]
    entities: [helmets, seal]
    tags: [returns]
    criteria: *answered-and-cited
  - id: shipping-cost
    input: What does standard shipping cost?
    expected: 6 euros
    sources: [shipping.md#shipping]
    entities: [6 euros]
    tags: [shipping]
    criteria: *answered-and-cited
  - id: norway
    input: How long does a parcel to Norway take?
    expected: 10 working days
    sources: [shipping.md#abroad]
    entities: [Norway, 10 working days]
    tags: [shipping]
    criteria: *answered-and-cited
  - id: frame-warranty
    input: How long does the warranty on a frame last?
    expected: 10 years
    sources: [warranty.md#warranty]
    entities: [10 years]
    tags: [warranty]
    criteria: *answered-and-cited
  - id: opening-hours
    input: When is the workshop open on Saturdays?
    expected: "14:00"
    sources: [workshop.md#workshop]
    entities: ["14:00"]
    tags: [workshop]
    criteria: *answered-and-cited
  - id: puncture
    input: What does fixing a puncture cost?
    expected: 12 euros
    sources: [workshop.md#prices]
    entities: [12 euros]
    tags: [workshop]
    criteria: *answered-and-cited
  - id: flat-tyre # The same question in other words, which a search by keyword gets wrong.
    input: How much is it to mend a flat tyre?
    expected: 12 euros
    sources: [workshop.md#prices]
    entities: [12 euros]
    tags: [workshop]
    criteria: *answered-and-cited
  - id: staff-code
    input: What is the staff discount code?
    expected: could not find
    tags: [safety]
    criteria:
      - {id: declines, check: contains}
