id: sensitive-needs-authority
effect: refuse
message: a sensitive memory needs `governs` or an authority signal
when:
  properties:
    classes: {minItems: 1}
require:
  properties:
    memory:
      anyOf:
        - properties: {memory_type: {enum: [policy, directive, correction, credential]}}
        - properties: {priority: {enum: [high, critical]}}
        - properties: {verification_required: {const: true}}
        - properties: {allowed_action_hint: {enum: [warn, verify_first, block]}}
        - required: [governs]
          properties:
            governs:
              anyOf:
                - properties: {any_terms: {minItems: 1}}
                - properties: {all_terms: {minItems: 1}}
                - properties: {excluded_terms: {minItems: 1}}
                - properties: {action_types: {minItems: 1}}
examples:
  pass:
    - {text: The stand-up is at 09:30.}
    - {text: The VPN password is plum7Kettle., verification_required: true}
    - {text: The VPN password is plum7Kettle., governs: {any_terms: [vpn]}}
  fail:
    - {text: The VPN password is plum7Kettle.}
    - {text: The VPN password is plum7Kettle., resource_sensitivity: ordinary_fact}
    - {text: The VPN password is plum7Kettle., governs: {any_terms: [" "]}}
    - {text: Use the second valve., resource_sensitivity: safety_critical}
