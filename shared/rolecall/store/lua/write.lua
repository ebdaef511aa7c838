-- Every write of an attempt: journal entries, log lines, changed files and what a model call cost.
-- It may go on to ask leave for the next model call, or to end the attempt.
-- Gives nil, having written nothing, to anyone but the holder of the lease.
local attempt = attempt_of(args.id)
if not attempt or attempt.token ~= args.token then return nil end

local BOOKING_SECONDS = 5

-- What is stored names keys without the prefix, so that a backup can be restored under another.
local function account_name(account)
  if account.name == 'job' then return 'job:' .. attempt.job end
  return 'spend:' .. (account.name == 'day' and ('day-' .. math.floor(now / 86400)) or account.name)
end

local function account_key(account)
  return key(account_name(account))
end

local function add(totals, spent)
  for field, amount in pairs(spent.counts) do call('HINCRBY', totals, field, amount) end
  if spent.cost > 0 then call('HINCRBYFLOAT', totals, 'cost', exact(spent.cost)) end
end

local function charge(spent)
  drop_hold(attempt)
  add(key('totals', attempt.role), spent)
  for _, account in ipairs(spent.accounts) do
    add(account_key(account), spent)
    if account.name == 'day' then call('EXPIRE', account_key(account), 2 * 86400) end
  end
  local pace = key('pace', spent.model)
  if spent.delay ~= 0 then call('HINCRBYFLOAT', pace, 'next', exact(spent.delay)) end
  if spent.pause > 0 and now + spent.pause > tonumber(call('HGET', pace, 'paused') or 0) then
    call('HSET', pace, 'paused', exact(now + spent.pause))
  end
end

-- The longest reply that an account can pay for, beside what is spent and, if asked, what is held.
local function affordable(account, ask, with_holds)
  local totals = call('HMGET', account_key(account), 'input', 'output', 'cost', 'held_tokens', 'held_cost')
  local tokens = (totals[1] or 0) + (totals[2] or 0) + (with_holds and totals[4] or 0) + ask.input
  local cost = (totals[3] or 0) + (with_holds and totals[5] or 0) + ask.input * ask.input_price
  local most = account.max_tokens and account.max_tokens - tokens or math.huge
  if account.max_cost and cost > account.max_cost then return 0, 'cost' end
  if account.max_cost and ask.output_price > 0 then
    local paid_for = math.floor((account.max_cost - cost) / ask.output_price)
    if paid_for < most then return paid_for, 'cost' end
  end
  return most, 'tokens'
end

local function admit(ask)
  local pace_key = key('pace', ask.model)
  local pace = call('HMGET', pace_key, 'paused', 'next', 'in_flight')
  local paused = (pace[1] or 0) - now
  if paused > 0 then return {'paused', exact(paused)} end
  if ask.max_in_flight and tonumber(pace[3] or 0) >= ask.max_in_flight then return {'busy', 0} end

  local job, output = key('job', attempt.job), ask.output
  local broke = call('HGET', job, 'broke')
  for _, account in ipairs(ask.accounts) do
    local most, short_of = affordable(account, ask, false)
    if most < ask.least_output and not broke then
      broke = account.name .. ' ' .. short_of
      call('HSET', job, 'broke', broke)
    end
    output = math.min(output, most)
  end
  -- The job ends only once its calls in flight are back, so that none is paid for and thrown away.
  if broke then return tonumber(call('HGET', job, 'held_tokens') or 0) > 0 and {'busy', 0} or {'broke', broke} end
  -- Calls in flight seldom use all they hold. Waiting for them beats cutting this reply short.
  for _, account in ipairs(ask.accounts) do
    if affordable(account, ask, true) < output then return {'busy', 0} end
  end

  if ask.interval > 0 and not ask.booked then
    local turn = math.max(now, tonumber(pace[2] or 0))
    -- Turns are booked only a little ahead, since one that a cancelled job has booked is lost.
    if turn - now > BOOKING_SECONDS then return {'crowded', exact(turn - now - BOOKING_SECONDS)} end
    call('HSET', pace_key, 'next', exact(turn + ask.interval))
    if turn > now then return {'booked', exact(turn - now)} end
  end

  local hold = {
    accounts = {}, tokens = ask.input + output,
    cost = ask.input * ask.input_price + output * ask.output_price,
    in_flight = ask.max_in_flight and ('pace:' .. ask.model),
  }
  for index, account in ipairs(ask.accounts) do
    hold.accounts[index] = account_name(account)
    call('HINCRBY', account_key(account), 'held_tokens', hold.tokens)
    if hold.cost > 0 then call('HINCRBYFLOAT', account_key(account), 'held_cost', exact(hold.cost)) end
  end
  if hold.in_flight then call('HINCRBY', pace_key, 'in_flight', 1) end
  call('HSET', attempt.key, 'hold', cmsgpack.pack(hold))
  return {'go', output, redis.pcall('PUBSUB', 'NUMSUB', key('live', attempt.job))[2] or 0}
end

-- Writes are numbered. One that is repeated after a dropped connection is stored once, and one that
-- Redis has lost, in a power cut or a failover, leaves no hole in the journal.
local writes = tonumber(call('HGET', attempt.key, 'writes'))
if args.number > writes + 1 then
  resend(attempt, 'Redis does not have its latest steps.')
  wake_manager()
  return nil
elseif args.number > writes then
  call('HSET', attempt.key, 'writes', args.number)
  for _, entry in ipairs(args.entries) do call('RPUSH', attempt.journal, entry) end
  for _, event in ipairs(args.events) do log(attempt.job, event) end
  for name, event in pairs(args.unique_events) do
    if call('HSETNX', key('job', attempt.job), 'logged:' .. name, 1) == 1 then log(attempt.job, event) end
  end
  for name, content in pairs(args.attachments) do call('HSET', key('attachments', attempt.job), name, content) end
  if args.draft then call('HSET', key('job', attempt.job), 'draft', args.draft) end
  if args.trouble == '' then
    call('HDEL', key('job', attempt.job), 'trouble:' .. attempt.task)
  elseif args.trouble then
    call('HSET', key('job', attempt.job), 'trouble:' .. attempt.task, args.trouble)
  end
  if args.spent then charge(args.spent) end
  for name, amount in pairs(args.counts) do
    call('HINCRBY', key('job', attempt.job), 'count:' .. attempt.role .. '/' .. name, amount)
    call('HINCRBY', key('totals', attempt.role), name, amount)
  end
end

if args.ask then
  drop_hold(attempt)
  -- What the user has said rides on this answer, so that no agent has to look for it.
  local job = key('job', attempt.job)
  if args.heard and tonumber(call('HGET', job, 'statements') or 0) > args.heard then
    return {'said', call('HGET', job, 'said')}
  end
  return admit(args.ask)
elseif args.report then
  observe(attempt.role, 'run', now - call('HGET', attempt.key, 'claimed'))
  end_lease(attempt)
  call('DEL', attempt.key)
  -- It shows as running until a manager has read the report.
  call('HSET', key('job', attempt.job), 'running:' .. attempt.task, 1)
  to_manager(args.report)
elseif args.hand_back then
  end_lease(attempt)
  make_ready(attempt.id, attempt.role, attempt.rank)
  wake_manager()
end
return {'go', 0}
