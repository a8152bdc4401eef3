-- A wrk script. Arguments: what to do (get, post or loop), a file of URLs or bodies, and a prefix for ids.
local mode, lines, prefix, sent, decisions = nil, {}, nil, 0, {}
local json = { ["Content-Type"] = "application/json" }

function init(args)
  mode, prefix = args[1], args[3]
  for line in io.lines(args[2]) do
    lines[#lines + 1] = mode == "post" and line or wrk.format("GET", line)
  end
  if mode ~= "loop" then
    response = nil
  end
end

function request()
  sent = sent + 1
  local line = lines[sent % #lines + 1]
  if mode == "post" then
    return wrk.format("POST", "/v1/outcomes", json, '{"id":"' .. prefix .. sent .. '",' .. line:sub(2))
  end
  local decision = table.remove(decisions)
  if decision then
    local body = '{"decision_id":"' .. decision .. '","success":' .. tostring(math.random() < 0.7) .. "}"
    return wrk.format("POST", "/v1/outcomes", json, body)
  end
  return line
end

function response(status, headers, body)
  decisions[#decisions + 1] = body:match('"decision_id":"([^"]+)"')
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print("RESULT", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end
