-- Puts one section of a job back into Redis. Its fields come last, and with them it is whole again.
local READERS_SECONDS = 300

local id, job = args.job, key('job', args.job)
if call('HGET', job, 'stored') ~= args.stored then return end
if args.kind == 'attachment' then
  call('HSET', key('attachments', id), args.name, args.content)
elseif args.kind == 'journal' then
  call('SADD', key('journals', id), args.name)
  call('DEL', key('journal', args.name))
  for _, entry in ipairs(args.content) do call('RPUSH', key('journal', args.name), entry) end
elseif args.kind == 'events' then
  call('DEL', key('events', id))
  for _, event in ipairs(args.content) do call('XADD', key('events', id), event[1], 'message', event[2]) end
else
  for field, value in pairs(args.content) do call('HSETNX', job, field, value) end
  call('HDEL', job, 'stored', 'index_at', 'size')
  call('ZADD', key('trash'), exact(now + READERS_SECONDS), args.stored)
  call('ZADD', key('movable'), exact(now), 'job:' .. id)
end
