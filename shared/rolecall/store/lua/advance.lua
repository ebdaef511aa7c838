-- Stores what the scheduler decided and deletes the messages that caused it, in one step.
-- Gives the jobs that another manager changed first, or whose messages it has acted on; nothing is
-- stored for those.
local function store(change)
  local job = key('job', change.job)
  local stored = call('HMGET', job, 'version', 'rank', 'curating')
  if stored[1] ~= change.version then return false end
  for _, entry in ipairs(change.causes) do
    if #call('XRANGE', key('inbox'), entry, entry) == 0 then return false end
  end
  call('HDEL', job, 'ordered')
  if not next(change.fields) then return true end
  call('HSET', job, 'version', change.new_version)
  for field, value in pairs(change.fields) do
    if value == '' then call('HDEL', job, field) else call('HSET', job, field, value) end
  end
  relist(change.job)
  for _, message in ipairs(change.log) do log(change.job, message) end
  for _, new in ipairs(change.assigned) do
    call('HSET', key('attempt', new.id), 'message', new.message, 'job', change.job, 'task', new.task,
      'role', new.role, 'rank', stored[2], 'journal', new.journal)
    call('SADD', key('journals', change.job), new.journal)
    call('SADD', key('roles'), new.role)
    call('HDEL', job, 'running:' .. new.task)
    make_ready(new.id, new.role, stored[2])
  end
  for _, id in ipairs(change.withdrawn) do
    local attempt = attempt_of(id)
    if attempt then
      end_lease(attempt)
      stop_waiting(attempt)
      call('DEL', attempt.key)
    end
  end
  for _, memory in ipairs(change.memories) do call('RPUSH', key('memories'), memory) end
  for _, notice in ipairs(change.notices) do call('ZADD', key('notices', notice[1]), exact(now), notice[2]) end
  for _, outcome in ipairs(change.outcomes) do call('HINCRBY', key('outcomes'), outcome, 1) end
  if change.curating then
    call('HSET', job, 'curating', change.curating)
    call('ZADD', key('curating'), 'NX', exact(now), change.curating)
  elseif stored[3] then
    call('HDEL', job, 'curating')
    call('ZREM', key('curating'), stored[3])
  end
  if change.ended then
    if call('SREM', key('open'), change.job) == 1 then notify('ended', change.job) end
    call('ZREM', key('deadlines'), change.job)
    if change.has_new_end then call('ZADD', key('ended'), exact(now), change.job) end
    call('ZADD', key('movable'), exact(now), 'job:' .. change.job)
    for _, message in ipairs(call('LRANGE', key('followers', change.job), 0, -1)) do to_manager(message) end
    call('DEL', key('followers', change.job))
  elseif call('ZSCORE', key('ended'), change.job) then
    call('HINCRBYFLOAT', job, 'idle', exact(now - call('ZSCORE', key('ended'), change.job)))
    call('ZREM', key('ended'), change.job)
    set_rating(job)  -- it was of the earlier result
    call('SADD', key('open'), change.job)
    call('HDEL', job, 'broke')
    call('HSET', job, 'retried', exact(now))
    if change.deadline then call('ZADD', key('deadlines'), exact(now + change.deadline), change.job) end
  end
  return true
end

local function acknowledge(entries)
  for _, entry in ipairs(entries) do
    call('XACK', key('inbox'), 'managers', entry)
    call('XDEL', key('inbox'), entry)
  end
end

local outdated = {}
for _, change in ipairs(args.changes) do
  if store(change) then acknowledge(change.causes) else table.insert(outdated, change.job) end
end
acknowledge(args.ignored)
return outdated
