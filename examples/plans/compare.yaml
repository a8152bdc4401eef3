budget: 0.1
plans:
  three-tools:
    sequence:
      - &fetch {step: fetch, p: 0.95}
      - {step: parse, p: 0.92}
      - {step: summarise, p: 0.9}
  one-model:
    sequence:
      - <<: *fetch
        retries: 1
      - {step: read-and-summarise, p: 0.93}
