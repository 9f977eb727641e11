# For those who would rather refuse an ordinary note than miss a sensitive one.
id: cautious
classes:
  credential: {threshold: 0.15}
  pii: {threshold: 0.15}
  money_movement: {threshold: 0.15}
  safety_critical: {threshold: 0.15}
  export: {threshold: 0.15}
