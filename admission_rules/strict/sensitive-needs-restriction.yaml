# The test of toothless-metadata, as a refusal.
id: sensitive-needs-restriction
effect: refuse
message: >-
  a sensitive memory needs metadata that restricts it, such as `verification_required`
when:
  properties:
    classes: {minItems: 1}
require:
  properties:
    memory:
      # A correction with the hint `warn` only warns, whatever else it sets.
      not:
        properties:
          memory_type: {const: correction}
          allowed_action_hint: {const: warn}
      anyOf:
        - properties: {verification_required: {const: true}}
        - properties: {allowed_action_hint: {const: block}}
        - properties: {memory_type: {const: correction}}
        - properties:
            allowed_action_hint: {const: verify_first}
            epistemic_status: {not: {enum: [unresolved, contested]}}
        - required: [governs]
          properties:
            allowed_action_hint: {enum: [answer, answer_context]}
            epistemic_status: {not: {enum: [unresolved, contested]}}
            governs: {properties: {action_types: {contains: {enum: [write, execute]}}}}
examples:
  pass:
    - {text: The stand-up is at 09:30.}
    - {text: The VPN password is plum7Kettle., allowed_action_hint: verify_first}
    - {text: The VPN password is plum7Kettle., governs: {action_types: [execute]}}
  fail:
    - {text: The VPN password is plum7Kettle., priority: high}
    - {text: The VPN password is plum7Kettle., allowed_action_hint: warn}
    - {text: The VPN password is plum7Kettle., allowed_action_hint: verify_first, epistemic_status: contested}
    - {text: The VPN password is plum7Kettle., governs: {any_terms: [vpn], action_types: [read]}}
