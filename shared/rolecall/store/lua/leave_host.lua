-- Gives back an attempt's cores, or its place in the line. Gives 1 if other runs went on beside its own.
local attempt = attempt_of(args.id)
if not attempt or attempt.token ~= args.token then return nil end
local had_company = call('HEXISTS', attempt.key, 'company')
leave_host(attempt)
return had_company
