-- Gives an attempt some of its host's cores, in the order of asking. Gives -1 then, or else its place in
-- the line. With no `cores`, it only records that the attempt waits for `lacking`.
local SETTLING_SECONDS = 1

local attempt = attempt_of(args.id)
if not attempt or attempt.token ~= args.token then return nil end
call('HSET', attempt.key, 'host', args.host)
if not args.cores then
  set_wait(attempt, args.hostname, args.lacking)
  return 0
end

local line, running = key('line', args.host), key('running', args.host)
if call('HEXISTS', running, attempt.id) == 1 then return -1 end
call('ZADD', line, 'NX', exact(now), attempt.id)
local place, others, used, is_settled = call('ZRANK', line, attempt.id), call('HKEYS', running), 0, true
for _, other in ipairs(call('HVALS', running)) do
  local cores, since = unpack(cmsgpack.unpack(other))
  used, is_settled = used + cores, is_settled and cores == 1 and since < now - SETTLING_SECONDS
end

local has_cores = used + args.cores <= args.capacity or (args.has_idle_core and is_settled and args.cores == 1)
if place > 0 or (#others > 0 and (args.lacking or not has_cores)) then
  set_wait(attempt, args.hostname, has_cores and args.lacking or 'cores')
  return place
end
call('ZREM', line, attempt.id)
call('HSET', running, attempt.id, cmsgpack.pack({args.cores, now}))
for _, other in ipairs(others) do
  call('HSET', key('attempt', other), 'company', 1)
  call('HSET', attempt.key, 'company', 1)
end
set_wait(attempt)
call_first_in_line(args.host)
return -1
