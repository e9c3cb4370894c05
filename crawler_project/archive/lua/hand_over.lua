-- Change who answers for a file, if it is still unsealed.
-- A: {file, worker}. Result: 1, or 0 if it is not unsealed.
--include catalog
if redis.call('HEXISTS', UNSEALED, A.file) == 0 then
  return reply(0)
end
redis.call('HSET', UNSEALED, A.file, A.worker)
return reply(1)
