-- Gives an attempt to the first worker that asks, with its journal. Asking again with the same
-- token succeeds again, so a reply lost on the way costs nothing.
local attempt = attempt_of(args.id)
if not attempt or (attempt.token and attempt.token ~= args.token) then return nil end
if not attempt.token then
  call('HSET', attempt.key, 'token', args.token, 'claimed', exact(now), 'writes', 0)
  observe(attempt.role, 'wait', now - call('ZSCORE', key('waiting', attempt.role), attempt.id))
  stop_waiting(attempt)
  call('HSET', key('job', attempt.job), 'running:' .. attempt.task, 1)
  call('HINCRBY', key('job', attempt.job), 'attempts:' .. attempt.task, 1)
  if call('HSETNX', key('job', attempt.job), 'claimed', 1) == 1 then relist(attempt.job) end
  if args.event ~= '' then log(attempt.job, args.event) end
end
call('ZADD', key('leases', attempt.role), exact(now + args.lease), attempt.id)
return {tonumber(call('HGET', attempt.key, 'crashes') or 0), call('LRANGE', attempt.journal, 0, -1)}
