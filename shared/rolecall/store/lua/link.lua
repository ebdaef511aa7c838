-- Records a job's pull request, unless the job has been pruned meanwhile.
local job = key('job', args.job)
if call('EXISTS', job) == 1 then call('HSET', job, 'pull_request', args.pull_request) end
