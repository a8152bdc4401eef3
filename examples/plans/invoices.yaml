# Over its budget, and it shows all four kinds of fragility.
budget: 0.1
expendable: [look-up-vendor]
plan:
  sequence:
    - {step: download, p: 0.97, cost: 0, latency_ms: 300}
    - branch:
        - share: 0.7
          plan: {step: read-text, p: 0.98, cost: 0, latency_ms: 80, record_error_rate: 0.01}
        - share: 0.3
          plan:
            fallback:
              - {step: ocr, p: 0.8, cost: 0.002, latency_ms: 2000, record_error_rate: 0.05}
              - {step: vision-model, p: 0.9, cost: 0.03, latency_ms: 4000, record_error_rate: 0.02}
      p: 0.98
    - step: extract-fields
      p: 0.9
      cost: 0.01
      latency_ms: 1500
      record_error_rate: 0.02
      amplification: 1.5
      needs: [date-format]
      passes: [date-format]
    - all:
        - {step: check-totals, p: 0.99, cost: 0, latency_ms: 20, needs: [currency]}
        - {step: look-up-vendor, p: 0.93, cost: 0.001, latency_ms: 600}
    - optional: {step: notify, p: 0.95, cost: 0, latency_ms: 200}
