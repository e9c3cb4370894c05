-- Note that a worker owns a file that is not yet stored. An abandoned file is taken back.
-- A: {file, worker}. Result: 1, or 0 if the file is already published.
--include catalog
if call('HEXISTS', FILES, A.file) == 1 then return reply(0) end
call('HSET', UNSEALED, A.file, A.worker)
call('ZADD', OPENED, 'NX', seconds(), A.file)
call('ZREM', NEEDED, A.file)
call('ZREM', BY_NAME, A.file)
call('SREM', EXPIRED, A.file)
return reply(1)
