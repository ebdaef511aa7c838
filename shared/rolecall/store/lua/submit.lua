-- Stores jobs, all or none, and gives their ids. A job whose key is known is not stored again.
-- Gives nil if something that they refer to has been pruned since the client saw it.
local is_new = {}
for _, job in ipairs(args.jobs) do
  local is_known = job.key and call('HEXISTS', key('job-keys'), job.key) == 1
  is_new[job.id] = not is_known and call('EXISTS', key('job', job.id)) == 0
end
for _, job in ipairs(args.jobs) do
  if job.after and not is_new[job.after] and call('EXISTS', key('job', job.after)) == 0 then return nil end
end
for _, blob in ipairs(args.blobs) do
  if not is_whole(blob) then return nil end
end

-- Redis waits for the disk only after a write, which a repeated submission would not otherwise make.
call('HSET', key('clock'), 'submitted', exact(now))

local ids = {}
for place, job in ipairs(args.jobs) do
  local known = job.key and call('HGET', key('job-keys'), job.key)
  ids[place] = known or job.id
  if not known and is_new[job.id] then
    local last = call('ZRANGE', key('jobs'), -1, -1, 'WITHSCORES')[2]
    local number = (last or 0) + 1
    -- Lowest first: by priority, then by place in the job's own batch, then by age. So a job sent
    -- after a large batch is level with the batch's first, not behind its last.
    local rank = (-job.priority * 2^17 + place) * 2^31 + number % 2^31
    call('HSET', key('job', job.id), 'version', 'new', 'rank', exact(rank), 'created', exact(now),
      'submission', job.submission, 'words', job.words)
    for _, field in ipairs({'key', 'batch', 'after'}) do
      if job[field] then call('HSET', key('job', job.id), field, job[field]) end
    end
    hold_for(job.id, job.blobs)
    call('ZADD', key('jobs'), number, job.id)
    relist(job.id)
    call('SADD', key('open'), job.id)
    if job.key then call('HSET', key('job-keys'), job.key, job.id) end
    if job.deadline then call('ZADD', key('deadlines'), exact(now + job.deadline), job.id) end
    if job.batch then
      call('ZADD', key('batch', job.batch), number, job.id)
      call('ZADD', key('batches'), number, job.batch)
    end
    if job.after then call('SADD', key('heirs', job.after), job.id) end
    -- The job that it follows may come later in this very batch.
    if job.after and (is_new[job.after] or call('SISMEMBER', key('open'), job.after) == 1) then
      call('RPUSH', key('followers', job.after), job.message)
    else
      to_manager(job.message)
    end
  end
end
return ids
