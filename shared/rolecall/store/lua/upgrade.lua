-- Marks data of an older format as today's, after which older processes refuse to touch it.
-- While any of them is running, it changes nothing and returns how many there are.
local running = call('ZCOUNT', key('alive'), exact(now), '+inf')
if running == 0 then call('SET', key('format'), args.format) end
return running
