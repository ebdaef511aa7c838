-- Gives the managers an order for a job, which stays in Redis until they have acted on it.
-- Gives nil if the job has to be brought back from the storage first.
-- A Redis that is full takes it too, since cancelling jobs is how to make room.
local job = key('job', args.job)
if call('HEXISTS', job, 'stored') == 1 then return nil end
call('HDEL', job, 'ordered')
if call('EXISTS', job) == 1 then call('HSET', job, 'ordered', 1, 'ordered_at', exact(now)) end
to_manager(args.message)
return 1
