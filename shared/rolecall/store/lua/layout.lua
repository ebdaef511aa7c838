-- Everything that Rolecall keeps in Redis. Each key starts with the cluster's prefix.
-- This file is put before each of the other scripts.
--
--   format               string  version of this layout and of the records in it
--   frozen               string  stands while a backup is read; only heartbeats go on
--   jobs                 zset    every job, by order of submission
--   state:STATE          zset    the jobs that users see in this state, as in `jobs`
--   open                 set     jobs that have not ended
--   ended                zset    jobs that have ended, by time
--   curating             zset    "JOB USER" for ended jobs whose memories are still being chosen, by time
--   deadlines            zset    open jobs that have a deadline, by time
--   batch:BATCH          zset    a batch's jobs, as in `jobs`
--   batches              zset    every batch, by its newest job
--   followers:JOB        list    submit messages that are held back until this job ends
--   heirs:JOB            set     the jobs that continue this one
--   schedules            hash    recurring jobs, by name
--   watches              hash    watches on labelled issues, by name; and NAME/error of each one's last poll
--   watched:REPOSITORY   hash    how far each of its issues has got, by number
--   started:BATCH        set     the keys of the jobs that count against a watch's cap for a day
--   turn:NAME            string  stands, until it expires, for a chore that someone has taken on
--   job-keys             hash    a user's --key -> job
--   job:JOB              hash    version, rank, submission, head, task:TASK (the scheduler's state);
--                                said, statements (what the user has said since, and its count);
--                                running:TASK, attempts:TASK (claims); the totals of a spend hash;
--                                broke (which budget has run out); draft (the latest journalled files);
--                                state, listed, claimed, words, key, batch, after, curating (for the indexes);
--                                blob:NAME (those that it holds); count:ROLE/NAME; rating, rated; pull_request;
--                                ordered, ordered_at (an order for it is in the inbox); retried (when);
--                                idle (seconds before retries); trouble:TASK (why its model call is put off);
--                                logged:NAME (events that are said once); waits:TASK (as in `waits`);
--                                stored, index_at, size (its object, once it has left for the storage)
--   events:JOB           stream  the job's log
--   journal:JOB/TASK/N   list    round N of a task, in msgpack
--   journals:JOB         set     the names of the job's journals
--   attachments:JOB      hash    git packs of the job's changes, and other bulky results
--   blob:NAME            hash    numbered chunks of a snapshot or a document, shared between jobs;
--                                size; parts (the blobs that it holds); stored (its object, in place of
--                                the chunks). It expires unless it is held
--   latest:LINEAGE       string  the newest snapshot or log of a project, which the next one builds on
--   storage              string  the URL of the storage, for processes that have no setting for it
--   movable              zset    job:JOB and blob:NAME that are yet to leave for the storage, by time
--   trash                zset    objects in the storage that nothing needs, by when to delete them
--   tokens               hash    the names and rights of the HTTP API's tokens, by a hash of each
--   holders              hash    blob -> how many jobs and other blobs hold it
--   upload:RANDOM        hash    a blob on its way in
--   inbox                stream  messages for the managers, deleted as they are acted on
--   attempt:ID           hash    message, job, task, role, rank, journal, token, claimed, writes,
--                                crashes, hold; host, company (while it asks for or has cores)
--   line:HOST            zset    attempts that wait for the host's cores, by time
--   running:HOST         hash    attempts that have some of its cores -> how many, and since when
--   waits                hash    attempt -> its role, and what it waits for on which host
--   roles                set     every role that has had an attempt
--   ready:ROLE           zset    attempts not yet released, by rank: the scheduler's outbox
--   sent:ROLE            zset    attempts released to Celery and not yet claimed, by time
--   waiting:ROLE         zset    ready and sent together, by time of arrival
--   leases:ROLE          zset    claimed attempts, by end of lease
--   queue:ROLE           list    Celery's queue
--   members, alive       hash, zset  managers and workers, and when each is presumed dead
--   clock                hash    last sign of life, last submission, and the end of the grace after an outage
--   spend:NAME           hash    calls, input, output, cost, held_tokens, held_cost of a batch or a day
--   pace:MODEL           hash    next turn under the rate limit, end of a pause, calls in flight
--   totals:ROLE          hash    all that a role has done: spend, counts, ratings, wait:N and run:N
--   outcomes             hash    how many jobs have ended in each way, and their ratings
--   samples              stream  the queues as they stood, for a day
--   memories             list    writes that wait for Chroma
--   notices:KIND         zset    news of jobs that waits to be sent outside, by when to try
--   set-aside            list    malformed messages, each with its reason
--
-- Nothing is stored in these channels. They only save a waiting client from asking again and again.
--
--   log:JOB, ended:JOB   an empty message when the job's log has grown, and when the job has ended
--   admit:ATTEMPT        an empty message when the attempt is first in its host's line
--   live:JOB             pieces of a model's reply, while someone listens
--   listening:all        the id of a job that someone has begun to listen to
--
-- A Redis that is full lets a script go on once it has begun with a deletion. Those that make room,
-- or that keep leases alive, do so.
--
-- Keys are built here and not passed in KEYS, as most depend on what a script reads. That rules
-- out Redis Cluster, which Celery does not support either.

local prefix, format, heeds_freeze = ARGV[1], ARGV[2], ARGV[3] == '1'
local args = cmsgpack.unpack(ARGV[4])
local call = redis.call

-- Checked each time, so that a process which is still running after an upgrade writes nothing.
local stored_format, frozen = unpack(call('MGET', prefix .. 'format', prefix .. 'frozen'))
if stored_format and stored_format ~= format then return redis.error_reply('FORMAT ' .. stored_format) end
if frozen and heeds_freeze then return redis.error_reply('FROZEN for a backup') end

local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6

local function key(kind, name)
  return name and (prefix .. kind .. ':' .. name) or (prefix .. kind)
end

-- Lua would write 14 digits, which is too few for a rank or a time.
local function exact(number)
  return string.format('%.17g', number)
end

-- A user of Redis 7 may have no right to any channel.
local function notify(topic, job)
  redis.pcall('PUBLISH', key(topic, job), '')
end

local function log(job, message)
  call('XADD', key('events', job), '*', 'message', message)
  notify('log', job)
end

local function to_manager(message)
  call('XADD', key('inbox'), '*', 'message', message)
end

-- An entry with no message makes a manager look for attempts to release.
local function wake_manager()
  call('XADD', key('inbox'), '*', 'wake', '1')
end

local function attempt_of(id)
  local fields = call('HMGET', key('attempt', id), 'job', 'task', 'role', 'rank', 'journal', 'token', 'hold', 'host')
  if not fields[1] then return nil end
  return {
    id = id, key = key('attempt', id), job = fields[1], task = fields[2], role = fields[3],
    rank = fields[4], journal = key('journal', fields[5]), token = fields[6], hold = fields[7],
    host = fields[8],
  }
end

-- Gives back what was reserved for the model call in flight.
local function drop_hold(attempt)
  if not attempt.hold then return end
  local hold = cmsgpack.unpack(attempt.hold)
  for _, name in ipairs(hold.accounts) do
    local account = key(name)
    if call('HINCRBY', account, 'held_tokens', -hold.tokens) == 0 then
      call('HDEL', account, 'held_cost')
    elseif hold.cost > 0 then
      call('HINCRBYFLOAT', account, 'held_cost', exact(-hold.cost))
    end
  end
  if hold.in_flight then call('HINCRBY', key(hold.in_flight), 'in_flight', -1) end
  call('HDEL', attempt.key, 'hold')
  attempt.hold = false
end

-- Records what an attempt waits for on its host, or with no `resource` that it waits no longer.
local function set_wait(attempt, host, resource)
  local job, field = key('job', attempt.job), 'waits:' .. attempt.task
  if not resource then return call('HDEL', key('waits'), attempt.id) + call('HDEL', job, field) end
  local wait = cjson.encode({role = attempt.role, resource = resource, host = host})
  if call('HGET', key('waits'), attempt.id) == wait then return end
  call('HSET', key('waits'), attempt.id, wait)
  call('HSET', job, field, wait)
end

local function call_first_in_line(host)
  local first = call('ZRANGE', key('line', host), 0, 0)[1]
  if first then notify('admit', first) end
end

local function leave_host(attempt)
  if not attempt.host then return end
  call('HDEL', attempt.key, 'host', 'company')
  call('ZREM', key('line', attempt.host), attempt.id)
  call('HDEL', key('running', attempt.host), attempt.id)
  set_wait(attempt)
  call_first_in_line(attempt.host)
end

-- From here on, whoever held the attempt can write nothing.
local function end_lease(attempt)
  drop_hold(attempt)
  leave_host(attempt)
  call('ZREM', key('leases', attempt.role), attempt.id)
  call('HDEL', attempt.key, 'token')
  call('HDEL', key('job', attempt.job), 'running:' .. attempt.task, 'trouble:' .. attempt.task)
end

local function make_ready(id, role, rank)
  call('ZADD', key('ready', role), rank, id)
  call('ZADD', key('waiting', role), 'NX', exact(now), id)
end

local function stop_waiting(attempt)
  for _, kind in ipairs({'ready', 'sent', 'waiting'}) do
    call('ZREM', key(kind, attempt.role), attempt.id)
  end
end

-- Takes an attempt from its holder, for another worker to go on with.
local function resend(attempt, reason)
  end_lease(attempt)
  make_ready(attempt.id, attempt.role, attempt.rank)
  call('HINCRBY', key('totals', attempt.role), 'resent', 1)
  if call('HEXISTS', key('job', attempt.job), 'curating') == 1 then return end
  log(attempt.job, cjson.encode({
    sender = 'manager', receiver = attempt.role, action = 'resend', job = attempt.job, task = attempt.task,
    payload = {reason = reason},
  }))
end

-- To users a job is queued until one of its tasks has been claimed.
local function relist(id)
  local state, listed, claimed = unpack(call('HMGET', key('job', id), 'state', 'listed', 'claimed'))
  if not state or (not claimed and (state == 'planning' or state == 'running')) then state = 'queued' end
  if state == listed then return end
  if listed then call('ZREM', key('state', listed), id) end
  call('ZADD', key('state', state), call('ZSCORE', key('jobs'), id), id)
  call('HSET', key('job', id), 'listed', state)
end

-- Counts a duration in the bucket N that ends at 4^N / 16 seconds. The last bucket has no end.
local function observe(role, name, seconds)
  local bucket = math.ceil(math.log(math.max(seconds * 16, 1)) / math.log(4))
  call('HINCRBY', key('totals', role), name .. ':' .. math.min(bucket, 9), 1)
  call('HINCRBYFLOAT', key('totals', role), name, exact(math.max(seconds, 0)))
end

local function parts_of(blob)
  local parts = call('HGET', key('blob', blob), 'parts')
  return parts and cmsgpack.unpack(parts) or {}
end

local function is_whole(blob)
  if call('HEXISTS', key('holders'), blob) == 1 then return true end
  for _, part in ipairs(parts_of(blob)) do
    if not is_whole(part) then return false end
  end
  return call('EXISTS', key('blob', blob)) == 1
end

local function discard(kind, name)
  local stored = call('HGET', key(kind, name), 'stored')
  call('UNLINK', key(kind, name))
  call('ZREM', key('movable'), kind .. ':' .. name)
  if stored then call('ZADD', key('trash'), 0, stored) end
end

local function let_go(blob)
  if call('HINCRBY', key('holders'), blob, -1) > 0 then return end
  for _, part in ipairs(parts_of(blob)) do let_go(part) end
  call('HDEL', key('holders'), blob)
  discard('blob', blob)
end

local function hold_blob(blob)
  if call('HINCRBY', key('holders'), blob, 1) > 1 then return end
  call('PERSIST', key('blob', blob))
  call('ZADD', key('movable'), exact(now), 'blob:' .. blob)
  for _, part in ipairs(parts_of(blob)) do hold_blob(part) end
end

local function hold_for(job, blobs)
  for _, blob in ipairs(blobs) do
    if call('HSETNX', key('job', job), 'blob:' .. blob, 1) == 1 then hold_blob(blob) end
  end
end

-- Takes a job's rating out of the totals, or with a `rating` puts one in.
local function set_rating(job, rating, roles)
  local function count(which, of, amount)
    call('HINCRBY', key('outcomes'), which, amount)
    for _, role in ipairs(of) do call('HINCRBY', key('totals', role), which, amount) end
  end
  local earlier, rated = unpack(call('HMGET', job, 'rating', 'rated'))
  if earlier then count(earlier, cmsgpack.unpack(rated), -1) end
  if not rating then return call('HDEL', job, 'rating', 'rated') end
  count(rating, roles, 1)
  call('HSET', job, 'rating', rating, 'rated', cmsgpack.pack(roles))
end

-- Says whether each of the words stands in a job's id, key or batch, or at the start of its goal.
local function has_words(id, wanted)
  if #wanted == 0 then return true end
  local words, batch = unpack(call('HMGET', key('job', id), 'words', 'batch'))
  for _, word in ipairs(wanted) do
    if word ~= batch and not string.find(words, word, 1, true) then return false end
  end
  return true
end

-- Says whether a job has ended, and no manager has anything left to do for it.
local function is_at_rest(id)
  local ended = call('ZSCORE', key('ended'), id)
  local curating, ordered_at = unpack(call('HMGET', key('job', id), 'curating', 'ordered_at'))
  if not ended or curating then return false end
  local last_message = math.ceil(math.max(ended, ordered_at or 0) * 1000)
  return #call('XRANGE', key('inbox'), '-', exact(last_message), 'COUNT', 1) == 0
end

local function delete_content(id)
  for _, name in ipairs(call('SMEMBERS', key('journals', id))) do call('UNLINK', key('journal', name)) end
  call('UNLINK', key('events', id), key('journals', id), key('attachments', id))
end

-- Takes a new object off the trash, unless it may have been deleted already.
local function rescue(stored)
  return tonumber(call('ZSCORE', key('trash'), stored) or 0) > now and call('ZREM', key('trash'), stored) == 1
end

