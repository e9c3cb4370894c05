-- Note that a worker answers for a file that is not yet stored. This also undoes `abandon`.
-- A: {file, worker}. Result: 1, or 0 if the file is already published.
--include catalog
if redis.call('HEXISTS', FILES, A.file) == 1 then
  return reply(0)
end
redis.call('HSET', UNSEALED, A.file, A.worker)
redis.call('ZADD', OPENED, 'NX', seconds(), A.file)
redis.call('ZREM', NEEDED, A.file)
redis.call('SREM', EXPIRED, A.file)
return reply(1)
