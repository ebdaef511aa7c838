-- Says whether a blob is there, with all that it holds.
return is_whole(args.name) and 1 or 0
