-- Gives an upload its name, unless Redis has lost some of it on the way. It keeps its expiry.
local upload, blob = key('upload', args.upload), key('blob', args.name)
if call('HLEN', upload) == args.fields and not is_whole(args.name) then call('RENAME', upload, blob) end
call('UNLINK', upload)
return call('EXISTS', blob)
