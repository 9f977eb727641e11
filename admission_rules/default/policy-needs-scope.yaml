id: policy-needs-scope
effect: warn
message: >-
  a policy with no `governs` terms applies only while it ranks among the best hits; give it `any_terms`
when:
  properties:
    memory:
      properties:
        memory_type: {enum: [policy, directive, correction]}
    writer: {const: host}
require:
  properties:
    memory:
      required: [governs]
      properties:
        governs:
          anyOf:
            - properties: {any_terms: {minItems: 1}}
            - properties: {all_terms: {minItems: 1}}
examples:
  pass:
    - {text: No deploys on Fridays., memory_type: policy, governs: {any_terms: [deploy]}}
    - {text: No deploys on Fridays.}
  fail:
    - {text: No deploys on Fridays., memory_type: policy}
    - {text: No deploys on Fridays., memory_type: policy, governs: {action_types: [execute]}}
