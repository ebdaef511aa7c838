-- Lists for moving to the storage those of these jobs or blobs that are still in Redis.
call('HDEL', key('clock'), 'none')  -- for a Redis that is full
for _, name in ipairs(args.names) do
  if call('HEXISTS', key(args.kind, name), 'stored') == 0 then
    call('ZADD', key('movable'), 'NX', exact(now), args.kind .. ':' .. name)
  end
end
