-- Stores the user's rating of a job in place of any earlier one. It counts for the job's roles too.
local job = key('job', args.job)
if call('EXISTS', job) == 1 then set_rating(job, args.rating, args.roles) end
