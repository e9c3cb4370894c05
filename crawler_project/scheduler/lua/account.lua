-- Keeps the whole crawl's budget. A: one of
--   { used = [fetch id], unused = [fetch id] }  settles promises
--   { start = pages }  begins the count, unless it is running;  { stop = true }  ends it
--include crawl_keys
local call = redis.call
if A.stop then call('DEL', key.budget, key.promised) end
if A.start then call('SET', key.budget, A.start, 'NX') end
for _, id in ipairs(A.used or {}) do
  if call('ZREM', key.promised, id) == 1 then call('INCR', key.budget) end
end
for _, id in ipairs(A.unused or {}) do call('ZREM', key.promised, id) end
return reply(true)
