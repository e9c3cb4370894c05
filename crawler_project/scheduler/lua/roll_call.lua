-- Is the partition there? A: { quiet_ms }. With `quiet_ms`, one that is missing has been lost,
-- leases and all, so its hosts wait that long.
--include clock
--include keys
local present = call('HEXISTS', key.state, 'rules') == 1
if A.quiet_ms and not present then call('HSET', key.state, 'quiet_until', now + A.quiet_ms) end
return reply(present)
