-- Halves the rate of an IP address that answered 429 or 503, for a minute, down to an eighth.
-- A: { address }
--include partition
local packed = call('GET', key.address .. A.address)
local clock = packed and cmsgpack.unpack(packed) or {}
clock.slowdown = min(8, ((clock.slow_until or 0) > now and clock.slowdown or 1) * 2)
clock.slow_until = now + MINUTE
local needed_until = max(clock.free_at or 0, clock.queue_end or 0, clock.slow_until)
call('SET', key.address .. A.address, cmsgpack.pack(clock), 'PXAT', math.ceil(needed_until) + 1000)
return finish(true)
