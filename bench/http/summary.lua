-- Ends wrk's output with: responses, those from 400 up, broken connections, seconds.
function done(summary)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("%d %d %d %.3f", summary.requests, errors.status, broken, summary.duration / 1e6))
end
