-- Hands out evenly spaced reservations on the clocks of IP addresses.
-- A: { interval_ms, requests = [[address, hostname, ticket]] }
-- Result: [[granted, wait_ms, ticket]]. If not granted, the host should come back after the
-- wait. With a ticket it then goes before newcomers, so a crowd is served in turn.
--include blocks
local HORIZON, STOPPED_MS = 1000, 1000
local exact_now = time[1] * 1000 + time[2] / 1000

local function reserve(address, hostname, ticket)
  if paused or is_blocked(hostname) then return { false, STOPPED_MS, false } end
  local packed = call('GET', key.address .. address)
  local clock = packed and cmsgpack.unpack(packed) or {}
  local interval = A.interval_ms * ((clock.slow_until or 0) > now and clock.slowdown or 1)
  local slot, queued = max(clock.free_at or 0, exact_now), clock.queue_end or 0
  local answer
  if slot - exact_now <= HORIZON and (ticket or queued <= now + HORIZON) then
    clock.free_at = slot + interval
    answer = { true, slot - exact_now, false }
  else
    queued = max(queued, slot)
    clock.queue_end = queued + interval
    answer = { false, math.ceil(queued - now - HORIZON / 2), true }
  end
  local needed_until = max(clock.free_at or 0, clock.queue_end or 0, clock.slow_until or 0)
  call('SET', key.address .. address, cmsgpack.pack(clock), 'PXAT', math.ceil(needed_until) + 1000)
  return answer
end

local answers = {}
for i, request in ipairs(A.requests) do answers[i] = reserve(unpack(request)) end
return finish(answers)
