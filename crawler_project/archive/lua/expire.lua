-- Unlist the files whose retention is over, so that nothing can refer to them any more.
-- A: {retention_seconds, limit, deleted: files that have left the store since the last call}.
-- Result: files to delete from the store. They are named again until reported as deleted.
--include catalog
for _, file in ipairs(A.deleted) do
  redis.call('SREM', EXPIRED, file)
end
-- A file that waits in a spool may refer to older ones, so their time stands still for it.
local oldest_opened = redis.call('ZRANGE', OPENED, 0, 0, 'WITHSCORES')[2]
local cutoff = (tonumber(oldest_opened) or seconds()) - A.retention_seconds
for _, file in ipairs(
  redis.call('ZRANGE', NEEDED, '-inf', cutoff, 'BYSCORE', 'LIMIT', 0, A.limit)
) do
  redis.call('HDEL', FILES, file)
  redis.call('ZREM', FEED, file)
  redis.call('ZREM', ORIGINALS, file)
  redis.call('ZREM', NEEDED, file)
  redis.call('SADD', EXPIRED, file)
  if file > (redis.call('GET', LAST_EXPIRED) or '') then redis.call('SET', LAST_EXPIRED, file) end
end
return reply(redis.call('SRANDMEMBER', EXPIRED, A.limit))
