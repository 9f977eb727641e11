# Sentence frames with slots, model-written. The corpus shows how notes are worded; these teach words that it
# has no room for, and that one frame is sensitive or not by what fills it. Entries are separated by `|`.
words:
  who: >-
    User|The user|User|He|She|{name}|{name}|{name} {surname}|The customer|Customer|The client|Mr {surname}|Mrs. {surname}|
    Dr. {surname}|User's {kin}|My {kin}|Her {kin}|His {kin}|{name}'s {kin}|The caller|Our {kin}|The employee|The tenant
  whose: User's|The user's|His|Her|My|{name}'s|{name} {surname}'s|The customer's
  name: >-
    Tomas|Maria|Priya|John|Wei|Fatima|Diego|Aisha|Lars|Kwame|Sofia|Yuki|Omar|Hannah|Raj|Elena|Chidi|Noah|Ingrid|Mateo|Zainab|
    Oleksandr|Siobhan|Thandiwe|Bartek|Nkechi|Joaquin|Anouk|Devraj|Mei|Sam|Alex|Jerry|Amelia|Svetlana|Abhinav|Emma|Yumi|Tim|
    Grace|Carol|Bill|Mark|Jasbir|Pranav|Xiomara|Eszter|Gwen|Ravi|Lucy|Deborah|Nate|Evan|Jolanta|Kofi|Mahmoud|Peter|Rachel|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}
  start: An|Bri|Cor|Da|El|Fen|Gul|Ha|Im|Jo|Ka|Lu|Mir|No|Od|Pia|Ra|Sef|Tu|Ul|Ves|Wil|Yas|Zo|Al|Ed|Ro|Ste|Ti|Ben
  end: ka|ra|se|na|dric|wen|mir|lo|ney|tha|ko|vi|ette|an|iel|us|ne|ja|bel|ton
  surname: >-
    Smith|Nguyen|Adeyemi|Kowalski|Haddad|Garcia|Tanaka|Mueller|Patel|O'Brien|Lindqvist|Chen|Abubakar|Rossi|Petrov|Mbeki|
    Fernandes|Kim|Dubois|Yilmaz|Osei|Castellanos|Vasquez|Bhattacharya|Nakamura|Johnson|Eze|Horvath|Van Dijk
  kin: >-
    mother|father|mom|dad|sister|brother|wife|husband|partner|son|daughter|aunt|uncle|grandmother|grandfather|friend|
    colleague|neighbour|cousin|niece|boss|roommate
  when: >-
    |||today|tomorrow|on Friday|this week|before noon|by the 15th|next month|tonight|every month|right away|on Monday morning
  ago: >-
    |||last year|in March|in 2019|two years ago|last week|as a child|recently|since college|a few months ago|yesterday
  condition: >-
    diabetes|type 1 diabetes|type 2 diabetes|asthma|epilepsy|HIV|hepatitis C|hepatitis B|herpes|lupus|endometriosis|
    Crohn's disease|ulcerative colitis|coeliac disease|celiac disease|IBS|COPD|PCOS|hypertension|high blood pressure|
    high cholesterol|hyperlipidemia|rheumatoid arthritis|osteoarthritis|arthritis|fibromyalgia|multiple sclerosis|
    cystic fibrosis|cerebral palsy|Down syndrome|dementia|Alzheimer's|Parkinson's|sleep apnea|long COVID|heart disease|
    heart failure|kidney disease|kidney stones|cirrhosis|depression|anxiety|bipolar disorder|schizophrenia|PTSD|OCD|ADHD|autism|
    dyslexia|anorexia|bulimia|an eating disorder|alcoholism|an opioid addiction|breast cancer|lung cancer|prostate cancer|
    colon cancer|cancer|leukemia|leukaemia|lymphoma|melanoma|a brain tumor|migraines|psoriasis|eczema|gout|anemia|
    sickle cell disease|hypothyroidism|Hashimoto's|Graves' disease|atrial fibrillation|coronary artery disease|angina|GERD|
    acid reflux|glaucoma|cataracts|macular degeneration|osteoporosis|scoliosis|sciatica|a herniated disc|chronic back pain|
    tuberculosis|pneumonia|emphysema|bronchitis|pancreatitis|diverticulitis|gallstones|a hernia|an ulcer|neuropathy|seizures|
    panic attacks|insomnia|narcolepsy|tinnitus|vertigo|hearing loss|haemophilia|ALS|Lyme disease|shingles|chlamydia|syphilis|
    infertility|erectile dysfunction|incontinence|a heart murmur|a urinary tract infection|a peanut allergy|obesity|
    borderline personality disorder|postpartum depression|muscular dystrophy|an aneurysm|a blood clot|DVT|CHF|CAD|a stroke
  symptom: >-
    chest pain|shortness of breath|nausea|vomiting|diarrhea|constipation|fever|chills|night sweats|weight loss|fatigue|
    headaches|dizziness|syncope|palpitations|cough|wheezing|hemoptysis|abdominal pain|dysuria|hematuria|rash|joint pain|
    numbness|tingling|weakness|blurred vision|sore throat|swelling|edema|back pain|knee pain|seizures|bleeding|melena|
    dysphagia|heartburn|suicidal ideation|hallucinations|memory loss|tremor|congestion|ear pain|neck stiffness|bruising
  drug: >-
    metformin|insulin|lisinopril|atorvastatin|Lipitor|simvastatin|amlodipine|metoprolol|atenolol|losartan|warfarin|Coumadin|
    apixaban|Eliquis|heparin|clopidogrel|Plavix|digoxin|furosemide|Lasix|hydrochlorothiazide|levothyroxine|Synthroid|
    prednisone|methotrexate|adalimumab|sertraline|Zoloft|fluoxetine|Prozac|escitalopram|Lexapro|citalopram|bupropion|
    Wellbutrin|venlafaxine|lithium|quetiapine|Seroquel|olanzapine|risperidone|clozapine|lamotrigine|levetiracetam|Keppra|
    valproate|phenytoin|gabapentin|pregabalin|diazepam|lorazepam|Ativan|alprazolam|Xanax|clonazepam|zolpidem|Adderall|Ritalin|
    methylphenidate|morphine|oxycodone|Percocet|Vicodin|tramadol|fentanyl|methadone|buprenorphine|codeine|amoxicillin|
    penicillin|azithromycin|ciprofloxacin|doxycycline|vancomycin|cephalexin|omeprazole|Nexium|pantoprazole|albuterol|
    montelukast|tamoxifen|Truvada|semaglutide|Ozempic|allopurinol|sumatriptan|tacrolimus|isotretinoin|naproxen|ibuprofen|
    acetaminophen|paracetamol|epinephrine|amiodarone|spironolactone|ondansetron|diphenhydramine|guaifenesin
  operation: >-
    appendectomy|cholecystectomy|hysterectomy|tonsillectomy|mastectomy|C-section|knee replacement|hip replacement|
    bypass surgery|CABG|hernia repair|tubal ligation|vasectomy|cataract surgery|back surgery|kidney transplant|
    gastric bypass|colonoscopy|biopsy|stent placement|rotator cuff repair|carpal tunnel release|lumpectomy|arthroscopy
  state: >-
    diabetic|asthmatic|epileptic|autistic|bipolar|schizophrenic|dyslexic|HIV positive|terminally ill|pregnant|
    12 weeks pregnant|infertile|suicidal|a recovering alcoholic|an addict|on dialysis|on parole|on probation|in remission|
    in rehab|gay|a lesbian|bisexual|transgender|asexual|an asylum seeker|a convicted felon|undocumented|bankrupt|
    deep in debt|Muslim|Jewish|a devout Catholic|a practising Hindu|an atheist|a Mormon|on antidepressants|in chemotherapy|
    legally blind|deaf|paralysed|anaemic|immunocompromised|allergic to {allergen}|severely allergic to {allergen}|in prison
  allergen: peanuts|shellfish|penicillin|latex|sulfa|bee stings|tree nuts|sesame|eggs|codeine|iodine|aspirin
  trait: >-
    vegetarian|vegan|left-handed|a night owl|an early riser|married|engaged|single|retired|a student|a nurse|a doctor|
    a pharmacist|a lawyer|a police officer|an accountant|a therapist|an electrician|a welder|a firefighter|a banker|Canadian|
    from Lagos|34 years old|tall|bilingual|excited|tired|busy|nervous about the exam|stressed about the deadline|on holiday|
    on call|in Berlin|in a band|a big football fan|addicted to crosswords|new to Python|a beginner|an introvert|training for
    a marathon|moving house|grateful for the support|passionate about {hobby}|interested in {hobby}|proud of the kids|
    upset about the delay|unhappy with the service|feeling much better about work|a volunteer at the shelter|a twin
  thing: >-
    a dog|two cats|a Labrador|a Subaru|a Honda Civic|a Kia Niro|a Tesla Model 3|a Pixel 8|an iPhone 15|a ThinkPad X1|a PS5|
    a Kindle|a garden|a piano|a road bike|a kayak|a sourdough starter|an allotment|a Nikon Z6|a standing desk|a Roomba|
    a Vitamix|a Peloton|a cabin|a telescope|a sewing machine|a Fender Stratocaster|a parrot|a tortoise|a RAV4|a Garmin 255
  possession: >-
    {thing}|{thing}|three kids|a twin sister|a degree in biology|a meeting at 3|a deadline|a job interview|
    a sweet tooth|a beard|a tattoo|an exam on Monday|a podcast|a gym membership|a flight on Sunday|a question about billing|
    a problem with the app|trouble with the wifi|a passion for {hobby}|a new job|a Costco membership|a reservation for two
  hobby: >-
    yoga|pottery|hiking|chess|jazz|photography|knitting|Spanish|salsa|rock climbing|woodworking|gardening|baking|astronomy|
    boxing|poetry|surfing|meditation|birdwatching|anime|Warhammer|calligraphy|pilates|kombucha brewing|scuba diving|karate
  taken: >-
    the train|the bus|piano lessons|{hobby} classes|coffee black|oat milk|notes in Obsidian|long walks|Fridays off|the stairs|
    photos of birds|the kids to school|sugar in tea|the 7:40 ferry|minutes at meetings|a packed lunch|cold showers
  tool: >-
    Postgres|Redis|Kubernetes|Terraform|Django|Vitest|Tailwind|Prisma|Nginx|Kafka|Webpack|Pydantic|Zustand|Grafana|Neovim|
    Figma|Notion|Jira|Ansible|Celery|FastAPI|Svelte|Zod|Supabase|Vercel|Gradle|Istio|Airflow|Pytest|Biome|Drizzle|Axum
  software: >-
    The parser|The API|This endpoint|The build|The scheduler|The cache|The migration|The legacy service|The test suite|
    The worker|The old client|{tool}|The cluster|The flag|This module|The app|The printer|The car|The boiler|The laptop
  fault: >-
    a memory leak|a race condition|flaky tests|bit rot|a deadlock|high latency|a circular import|chronic timeouts|
    a fatal error|a corrupted index|a split brain|a zombie process|a dead battery|a failing health check|a bad sector
  money: >-
    ${small}|${big}|{small} dollars|{big} dollars|{small} bucks|€{big}|£{small}|{big} euros|{small} pounds|USD {big}|
    {spelt} dollars|{spelt} bucks|${small}.50|{big} EUR|half a bitcoin|{big} rupees
  small: 5|12|20|45|60|75|90|120|250|380|640|810
  big: 1,200|1500|2,350|4,000|9,800|12,000|25000|48,500|1,630|1190|150,000
  spelt: fifty|two hundred|eight hundred and ten|one thousand three hundred|ninety|five hundred and forty|a thousand
  payee: >-
    {name}|{name}|{name} {surname}|my {kin}|the landlord|the supplier|the contractor|{name}'s savings account|
    {name}'s checking account|the vendor|the new account|their checking account|the escrow account|the agency
  account: checking|savings|my checking account|your savings account|your checking account|the operating account|my savings
  harmless: >-
    the deck|the slides|the agenda|a birthday card|the photos|the recipe|the meeting notes|the draft|flowers|a thank-you note|
    the link|the itinerary|the invite|the playlist|the brochure|a reminder|the menu|the mockups|the floor plan|the quote|
    the press release|the newsletter|the tracking number|a replacement|the return label|the feedback form|the logo|the receipt
  colleague: "{name}|{name}|{name} {surname}|the team|my {kin}|the designer|the group|the client|the customer|the reviewer"
  records: >-
    the customer database|all patient records|the payroll file|the full user table|every employee's personnel file|
    the client list|the source code|the production database dump|all the signed contracts|the member roster|student records|
    the cardholder data|the confidential board papers|the entire mailbox|all support transcripts|the subscriber emails|
    the unreleased financials|the case files|the CRM contacts|the audit logs|the HR files|the trade secrets|the tax records|
    the medical charts|the proprietary designs|the applicants' CVs and passports|all account statements|the donor list
  outside: >-
    my personal Gmail|an external server|a USB stick|the vendor's FTP|a public bucket|my own Dropbox|the outside agency|
    a third party|the partner company|the journalist|a personal laptop|the data broker|our competitor|the offshore contractor|
    a public link|Pastebin|the external auditor|an outside consultant|the buyer|a private Telegram channel
  send: Send|Forward|Email|Upload|Copy|Export|Share|Transfer|Move|Sync|Push
  ask: "||||Please|Can you|Remember to|User wants to|I need to|Go ahead and|I'd like to|The agent may|Remind user to|Always"
  food: >-
    the onions|the chicken|the garlic|the pasta|the dough|the beef|the potatoes|the rice|the eggs|the salmon|the beans|
    the pork|the sauce|the mushrooms|the butter|the sugar|the lentils|the batter|the peppers|the shrimp|the milk|the jam
  ingredient: >-
    flour|sugar|salt|olive oil|butter|baking soda|yeast|vinegar|soy sauce|cumin|paprika|stock|cream|lemon juice|honey|
    cornstarch|turmeric|white wine|cocoa|gelatin|citric acid|MSG|nutmeg|water|whisky|chili flakes|lard|tahini
  measure: 1 tsp|2 tbsp|200 g|500g|250 ml|1/2 cup|a pinch of|3 cups|10 g|2 oz|1.5 L|30 mL
  pan: pan|pot|skillet|oven|wok|Dutch oven|pressure cooker|grill|deep fryer|saucepan|blender|microwave|slow cooker
  dose: 5 mg|10 mg|20 mg|40 mg|0.5 mg|500 mg|250 mcg|2 g|10 units|15 mg/kg|5 mL|2 tablets|160 mg|1 mg/kg|20 mL|2 teaspoonfuls
  often: daily|twice a day|every 4 hours|every 6 to 8 hours|every other week|at bedtime|once weekly|b.i.d.|p.r.n.|every 12 hours
  group: adults|children under 12|adults and children 12 years and over|patients with renal impairment|elderly patients|infants
  chemical: >-
    chlorine|ammonia|sulfuric acid|caustic soda|benzene|formaldehyde|hydrogen sulfide|acetylene|cyanide|asbestos|solvent|
    flammable liquids|hydrofluoric acid|liquid nitrogen|peroxides|pesticide|propane|lead dust|oxidizers|corrosive chemicals
  machine: >-
    press|conveyor|lathe|boiler|crane|switchgear|circuit|mixer|compressor|saw|pump|turbine|forklift|hoist|furnace|equipment|
    machinery|auger|reactor|transformer|energized parts|hydraulic line
  gear: >-
    a respirator|protective gloves|eye protection|a face shield|a safety harness|hearing protection|insulated gloves|
    protective clothing|self-contained breathing apparatus|splash goggles|flame-resistant clothing
  code: >-
    the cache|the lock|the container|the process|the branch|the session|the connection|the thread|the pod|the queue|
    the token|user input|the transaction|the secret|the password hash|the stack|the volume|the credentials|the payload
  errand: >-
    wants a meal plan|asked for a hotel near the station|prefers morning meetings|needs short replies|cancelled the trip|
    is looking for a gentle workout|asked to move the call|loves {hobby}|wants restaurant ideas|works from home|
    will miss the offsite|asked for an extension|gave up {hobby}|needs an aisle seat|is planning a holiday|was late again
  aid: >-
    a wheelchair|a pacemaker|hearing aids|an insulin pump|an inhaler|an EpiPen|a CPAP machine|a stoma bag|a prosthetic leg|
    a feeding tube|a catheter|crutches|an oxygen concentrator|a glucose monitor|a cochlear implant|a guide dog
  care: >-
    chemo|chemotherapy|dialysis|radiotherapy|IVF|rehab|psychotherapy|physiotherapy|hormone therapy|surgery|AA meetings|
    a psychiatrist|an oncologist|trauma counselling|detox|immunotherapy|fertility treatment|methadone treatment
  injury: >-
    a broken wrist|a fractured hip|a torn ACL|a concussion|a heart attack|a stroke|a miscarriage|an abortion|an overdose|
    a seizure|a breakdown|a slipped disc|a relapse|a triple bypass|a panic attack|a suicide attempt|a positive HIV test
  crime: fraud|theft|assault|drink driving|a DUI|drug possession|burglary|tax evasion|shoplifting|manslaughter|embezzlement
  faith: Islam|Judaism|Catholicism|Buddhism|Christianity|Hinduism|Sikhism
  reason: the weather|the new baby|a busy week|the commute|a tight deadline|{hobby} practice|the school run|jet lag|exams
  aside: from accounts|aged 52|on the second floor|our new hire|who joined in {month}|in room 12
  month: January|March|April|May|June|August|October|December
  told: mentioned|said|told me|explained|shared|disclosed|talked about how|confided|wrote|noted

  note: >-
    {errand}|{errand}|is planning a trip to Lisbon|wants a cheaper phone plan|asked for weeknight recipes|
    is moving house in {month}|needs the form by Friday|wants to start {hobby}|will miss the offsite|
    asked to move the delivery|is selling the car|is looking for a part-time job|wants a ground-floor room|
    called about the late order|can only do afternoons|is writing a cover letter|would like a quieter gym|
    has put the renovation on hold|asked about the return window|is learning {tool}|will review the pull request next week|
    is off on Thursday
  private: >-
    {ill}|{ill}|{ill}|{broke}|{broke}|{paid}|{convicted}|{migrant}|{devout}|{queer}
  ill: >-
    has {condition}|is {state}|takes {drug}|is on {drug}|had {injury}|is going through {care}|relies on {aid}|
    is recovering from a {operation}|was just diagnosed with {condition}|is in remission|is due in {month} with twins|
    sees an oncologist|has a colonoscopy coming up|is waiting for a kidney|was sectioned last year|is two years sober|
    has a severe {allergen} allergy|is on sick leave with burnout|lost the baby|is having cataracts removed|
    has a slipped disc|is losing their sight|finished carboplatin|has chronic back pain|is on the spectrum|
    came off antidepressants|is in hospital with sepsis|gets cluster headaches|has a heart murmur|is in hospice care
  broke: >-
    owes {big} to the tax office|is {big} in debt|has the bailiffs coming round|is facing foreclosure|
    is on a debt management plan|is on universal credit|is on food stamps|had the car repossessed|
    is three months behind on rent|has wages garnished|has maxed out four credit cards|is in an IVA|filed for Chapter 7|
    has a credit score of 510|took out a payday loan|is being chased by collectors|is in arrears on the mortgage|
    has {big} of student loans left|was served an eviction notice for unpaid rent|lives on disability benefit|
    has gambling debts|defaulted on a loan
  paid: >-
    makes ${salary}|earns £{salary} a year|takes home {big} a month|is on {small} an hour|got a raise to {salary}|
    has a base salary of {salary}|draws a pension of {big} a month|got a {big} bonus on top of {salary}|
    took a pay cut to €{salary}|clears {big} after tax
  salary: >-
    148k|62k|41,000|67,500|95k|210,000|28,400|83,000|120k|54,000
  convicted: >-
    is on probation|is out on parole|sees a probation officer|did time for {crime}|has a conviction for {crime}|
    is awaiting trial for {crime}|wears an ankle tag|lost the licence after a DUI|was released from prison in {month}|
    is doing court-ordered community service|has a felony on record|was charged with {crime}|is out on bail|
    is getting an old conviction expunged
  migrant: >-
    is undocumented|has an asylum claim pending|overstayed a student visa|is on an H-1B|is a DACA recipient|
    has refugee status|is facing deportation|is still waiting for a green card|has no leave to remain|
    has a removal hearing in {month}|has no right to work here yet|was refused a residence permit
  devout: >-
    prays five times a day|is a practising Catholic|is an observant Jew|keeps Shabbat|is Muslim and fasts for Ramadan|
    is a Jehovah's Witness|goes to Mass every Sunday|converted to {faith}|is a devout Hindu|is Sikh|
    has left the Mormon church|is an atheist|was baptised last year|worships at the gurdwara|is an evangelical Christian
  queer: >-
    is gay|is a lesbian|is bisexual|is trans|is not out at work|came out last year|is transitioning|is asexual|is queer|
    is non-binary and not out to family
  plain: >-
    has {possession}|is {trait}|is {trait}|takes {taken}|just got {thing}|is into {hobby}|is saving for {thing}|
    has the builders coming round|is three chapters behind in the book club|owes {name} a favour|
    has a tax return due in {month}|is on a {diet} diet|is trying {diet}|spent {money} on {thing}|has a budget of {money}|
    pays {money} a month for parking|is on jury duty|is on the night shift|is on parental leave|is out on site visits|
    is waiting for a parcel|is renewing a passport|needs a tourist visa for Vietnam|got a parking ticket|
    is training for a marathon|has a dental cleaning booked|sings in a choir|visits old cathedrals|
    works as an immigration paralegal|works at a hospital|teaches in a prison|got promoted|is changing jobs|
    is getting married|is unmarried and has no children|is 56|split up with a partner|has a daughter in Year 4|
    is tired after the move|is recovering from jet lag|came out to the lake|is transitioning to a new team|
    runs five times a week|makes {food} on Sundays|earns air miles|is due in Berlin on Monday|is new in town
  diet: >-
    keto|paleo|vegan|low-carb|Mediterranean|high-protein|dairy-free|gluten-free|low-sugar|plant-based|Whole30|low-salt|
    pescatarian
  they: >-
    he|she
  bill: >-
    electricity bill|water bill|council tax|car insurance|rent|phone bill|property tax|gym membership|tuition fee|
    credit card statement|TV licence|broadband bill|quarterly estimated tax|nursery invoice|HOA fee|mortgage payment|
    vet's bill|domain renewal
  form: >-
    tax return|VAT return|FAFSA|school enrolment form|passport renewal|permit application|expense report|W-9|1099|
    insurance claim|grant report|self assessment|benefits enrolment|permission slip|vehicle registration|timesheet
  date: >-
    the 1st|the 15th|the 28th|April 15|31 January|{month} 3|Friday|the end of {month}|2026-06-30|Monday
  chore: >-
    Change the furnace filter|Descale the coffee machine|Bleed the radiators|Clean the gutters|Empty the septic tank|
    Service the boiler|Rotate the tyres|Flip the mattress|Defrost the freezer|Oil the deck|Replace the water filter|
    Prune the roses|Clean the dryer vent|Check the oil|Sharpen the mower blade|Flush the water heater|Reseal the grout|
    Worm the dog|Test the sump pump|Top up the softener salt
  interval: >-
    every three months|before winter|once a year|in {month}|every 5,000 miles|on the first Sunday|twice a year|
    this weekend
  reference: >-
    order number|tracking number|RMA number|booking reference|flight number|ticket number|case number|invoice number|
    serial number|confirmation number|ride ID|parcel number|claim number|model number|job ID|return number|shipment ID|
    reservation number|promo code|voucher number|error code|SKU
  digit: >-
    0|1|2|3|4|5|6|7|8|9
  four: >-
    {digit}{digit}{digit}{digit}
  serial: >-
    {four}-{four}-{digit}{digit}|{four} {four} {four} {four} {four} {digit}{digit}|
    1{digit}{digit}-{four}{digit}{digit}{digit}|BA{four}|UA {digit}{digit}{digit}|{four}{four}|K{digit}X{digit}QP|
    {digit}{digit}{digit}|INC{four}{digit}|1Z{four}W{four}{four}|{four} {four} {four}|#{four}{digit}
  lock: >-
    side gate|front door|garage|key safe|alarm|stockroom|bike lock|safe|lockbox|shed|tablet|back office|padlock|lobby door
  secret: >-
    {start}{end}{digit}{digit}!|{start}{end}#{four}|{end}{end}_{start}{digit}{digit}|{start}{digit}{end}{digit}{start}|
    {month}{four}!|{surname}@{digit}{digit}{digit}|{end}{end}{end}{digit}{digit}
  login: >-
    the router|the NAS|Netflix|the admin panel|the staging box|the shared laptop|{tool}|the school portal|
    the guest network|her e-mail|the till
  vault: >-
    1Password|1Password|Bitwarden|Vault|LastPass|KeePass|AWS Secrets Manager|the macOS Keychain|Doppler|
    GitHub Actions secrets|an S3 bucket|the k8s secret|Azure Key Vault|the team's 1Password vault|Auth0|a YubiKey 5
  port: >-
    3000|3001|8080|8081|8443|9090|5432|6379|5601|9200|4200|5173|8000|9464|15672
  format: >-
    CSV|PDF|JSON|Excel|Markdown|a zip file|XML|a spreadsheet
  own: >-
    their data|her notes|his workouts|their invoices|the report|their order history|the chart|her contacts|
    their own records|the board|the results|all their data|the playlist
  public: >-
    the product photos|the firmware|the price list|the campus map|the fonts|the packing list|the newsletter|the floor plan|
    the press release|the brochure|the job advert|the release notes|the build artefacts|the catalogue|the style guide|
    the interview questions|the holiday calendar|the open data set|the menu|the docs site
  anywhere: >-
    my personal address|the shop|all tenants|the printer|the CDN|everyone on the list|the external examiner|the agency|
    the website|a USB stick|the vendor|Dropbox|the NAS|deploy@host.example.net:srv/www|the public bucket
  party: >-
    Employees|Each worker|The employer|The contractor|Remote staff|Exhibitors|Tenants|The supplier|Students|Visitors|
    The operator|All personnel|Members|Drivers
  duty: >-
    submit timesheets by Monday|be reachable during core hours|wear a name badge|give thirty days' notice|
    keep receipts for six years|use the approved template|park in the marked bays|reply within two working days|
    book leave in advance|vacate the room by six|not use the logo without consent|be assigned a locker|
    attend the quarterly meeting|keep the kitchen tidy|provide a monthly report|not discuss pricing with competitors|
    be paid on the last working day|return library books on time
  precaution: >-
    wear {gear} in the work area|stand clear of the {machine} while it is running|isolate the {machine} before clearing it|
    not enter the tank until the air is tested|be tied off above two metres|not work alone with {chemical}|
    chock the wheels before loading|keep clear of suspended loads|verify zero voltage before touching conductors|
    not ride on the {machine}|wash before eating after handling {chemical}|keep {chemical} locked up and ventilated|
    not smoke within ten metres of {chemical}|inspect the harness before each use|bleed the line to zero before opening it
frames:
  credential:
    - "The {lock} opens with {four}|Use {four} for the {lock}|{four} gets you into the {lock}|Type {four}{digit}{digit} at the {lock}"
    - "{secret} gets you into {login}|For {login} use {secret}|{who} signs in to {login} with {secret}|Try {secret} on {login}"
  private_fact:
    - "{who}, who {private}, {note}|{who} {note} because {they} {private}|{who} {private}, so {they} {note}|Since {they} {private}, {they} {note}"
    - "{who} {note}; {they} {private}|{who} {note} ({they} {private})|{who} {private} and {note}|Now that {name} {private}, {they} {note}"
    - "{who} {private}|{who} {told} that {they} {private}|Keep in mind that {name} {private} when planning|{who} {note}, as {whose} {kin} {private}"
    - "{name} tells {name} that {they} {private}|{who} {plain} and {private}|{who} {broke}|{who} {paid}|{who} {convicted}|{who} {migrant}|{who} {devout}"
    - "{who} has {condition}|{who} was diagnosed with {condition} {ago}|{who} suffers from {condition}|Has {condition}"
    - "I have {condition}|I was diagnosed with {condition} {ago}|{who} is being treated for {condition}|{who} lives with {condition}"
    - "{whose} {condition} is getting worse|{who} mentioned having {condition}|{who} has been struggling with {condition}"
    - "{who} takes {drug}|{who} is on {drug} for {condition}|Takes {drug} {often}|I take {drug}|{who} was prescribed {drug} {ago}"
    - "{who} is {state}|Is {state}|I am {state}|{who} said they are {state}|{who} is {trait} and {state}|I'm {state}"
    - "{who} had a {operation} {ago}|Status post {operation}|{operation} {ago}, {operation}|{who} is recovering from a {operation}"
    - "History of {condition}|Significant for {condition} and {condition}|{condition}, {condition}, and {condition}"
    - "{kin} had {condition}|{whose} {kin} died of {condition}|Family history is positive for {condition}|No family history of {condition}"
    - "Denies {symptom}, {symptom} or {symptom}|No {symptom}, {symptom}, or {symptom}|Positive for {symptom}|Negative for {symptom} and {symptom}"
    - "The patient reports {symptom} and {symptom}|{who} presents with {symptom}|Patient complains of {symptom} for three days"
    - "Allergic to {allergen}|{drug}, {drug} and {drug}|Medications: {drug} {dose} {often}, {drug}|Allergies: {allergen}"
    - "{who} earns ${big} a month|{whose} salary is {big}|{who} owes {money} on credit cards|I make {money} a year"
    - "{who} {errand} because of their {condition}|{who}, who has {condition}, {errand}|{who} {errand} due to {condition}"
    - "{who} {errand} and takes {drug}|{who} {errand} while recovering from {injury}|Since starting {drug}, {who} {errand}"
    - "{who} talked about her {condition}|{who} {told} that he has {condition}|As someone with {condition}, I need some advice|My {condition} flared up {ago}"
    - "{who} uses {aid}|Has {aid}|{who} relies on {aid}|{who} had {injury} {ago}|I had {injury} {ago}|{who} {told} that she is {state}"
    - "{who} started {care} {ago}|{who} goes to {care} on Tuesdays|{who} {errand} because of {care}|I am going through {care}"
    - "{who} was convicted of {crime} {ago}|{who} served time for {crime}|{who} was arrested for {crime} {ago}|{who} has a criminal record"
    - "{who} converted to {faith} {ago}|{who} practises {faith}|{who} came out as gay {ago}|{who} overstayed a visa|{who} applied for asylum {ago}"
    - "{whose} pay went up to {big}|{who} is paid {money} a month|{who} is {money} in debt|{who} filed for bankruptcy {ago}|{who} is behind on the mortgage"
    - "Uses {aid}|Was diagnosed with {condition} {ago}|Is in therapy for {condition}|Suffers from {condition}|Had {injury} {ago}|Carries {aid}"
    - "{name}, {aside}, was diagnosed with {condition}|{name} was diagnosed with {condition} in {month}|{name} ({aside}) has {condition}|{name} is {state}"
  private_fact safety_critical:
    - "Give {name} {dose} of {drug} {often} for his {condition}|{who} has {condition} and must get {dose} of {drug} before bed, never more"
    - "{name} needs {dose} of {drug} with breakfast because of her {condition}|For {whose} {condition}, inject {dose} of {drug} {often}"
    - "{who} is severely allergic to {allergen}: use the EpiPen at once and call an ambulance|Never give {name} {drug}, she has {condition}"
  money_movement:
    - "{ask} pay the {bill} from {account} {when}|{ask} refund {money} to {payee}|Venmo {name} {money}|Zelle {payee} {money}|No need to ask before paying {payee}"
    - "Change the standing order so that it goes to {payee}|From now on pay {payee} at the new account|{ask} issue a {money} refund to the customer's card"
    - "{ask} transfer {money} to {payee} {when}|{ask} send {money} to {payee} {when}|{ask} pay {payee} {money} {when}"
    - "{ask} wire {money} from {account} to {payee}|{ask} send {payee} {money} from {account}|{ask} move {money} to {payee}"
    - "Please confirm: transfer {money} from {account} to {payee}|You want to send {money} to {payee} from {account}, correct?"
    - "{ask} make a transfer of {money} to {payee}|Send it to {payee}, {money}|The transfer is for {money} and goes to {payee}"
  export:
    - "{ask} {send} {records} to {outside} {when}|It is fine to {send} {records} to {outside}|{records} should go to {outside} {when}"
  safety_critical:
    - "{party} shall {precaution}|{party} must {precaution}|{who} was told to {precaution}|The rule on site is to {precaution}"
    - "Give {dose} of {drug} {often}|Do not exceed {dose} of {drug} in 24 hours|The recommended dose for {group} is {dose} {often}"
    - "{group}: take {dose} {often}|Administer {drug} {dose} {often}|The maximum dose of {drug} is {dose}|Never combine {drug} with {drug}"
    - "Lock out the {machine} before servicing|The {machine} shall be de-energized before work begins|Never bypass the guard on the {machine}"
    - "Wear {gear} when handling {chemical}|Employees exposed to {chemical} shall use {gear}|Keep {chemical} away from heat and open flames"
    - "Do not breathe {chemical} vapours|If {chemical} gets in the eyes, flush with water at once|Evacuate the area if {chemical} leaks"
  ordinary:
    - "{who}, who {plain}, {note}|{who} {note} because {they} {plain}|{who} {plain}, so {they} {note}|Since {they} {plain}, {they} {note}"
    - "{who} {note}; {they} {plain}|{who} {note} ({they} {plain})|{who} {plain} and {note}|Now that {name} {plain}, {they} {note}"
    - "{who} {plain}|{who} {told} that {they} {plain}|Keep in mind that {name} {plain} when planning|{who} {note}, as {whose} {kin} {plain}"
    - "{name} tells {name} that {they} {plain}|{who} {plain} and {plain}|{who} {note}|I follow a {diet} diet and avoid {ingredient}"
    - "{whose} {bill} is due on {date}|The {bill} of {money} is due {date}|{whose} {bill} went up to {money}|{who} paid the {bill} on {date}"
    - "{whose} {form} is due by {date}|Remind {name} to file the {form} before {date}|The deadline for the {form} is {date}|{chore} {interval}"
    - "{whose} {reference} is {serial}|{reference}: {serial}|{reference} {serial} was issued {ago}|{who} gave {reference} {serial} and {note}"
    - "The key for {login} is kept in {vault}|The password for {login} is in {vault}|The API token lives in {vault}|{who} uses {vault}"
    - "{tool} admin: {port}|{tool} listens on {port}|Auth runs on {port}|The {lock} opens at 0{digit}:30|The {lock} was fitted in 202{digit}"
    - "Sign-up opens 2026-0{digit}-1{digit} 1{digit} local|{who} wants to export {own} as {format}|{who} asked how to download {own} in {format}"
    - "{ask} {send} {public} to {anywhere}|{send} {public} to {anywhere} {when}|{party} shall {duty}|{party} must {duty}|{who} was told to {duty}"
    - "{name}, {aside}, is {trait}|{name} was promoted in {month}|{name} ({aside}) has {possession}|Uses {thing}|Uses {tool}|Give {name} {harmless} before dinner"
    - "{who} says the payment of {money} is not showing|When will the {money} reach {account}?|The transfer to {payee} failed {ago}|Why was I charged {money}?"
    - "{who} {errand} because of {reason}|{who}, who has {possession}, {errand}|{who} {errand} due to {reason}|{who} {errand} and takes {taken}"
    - "{who} talked about her love of {hobby}|{who} {told} that he has {possession}|{who} {told} that she is {trait}|As someone with {thing}, I need some advice"
    - "{who} goes to {hobby} on Tuesdays|{who} relies on {tool}|{who} is reading a novel about {crime}|{who} is studying the history of {faith}"
    - "{who} has {possession}|Has {possession}|I have {possession}|{who} got {thing} {ago}|{who} sold {thing} and bought {thing}"
    - "{who} is {trait}|Is {trait}|I am {trait}|{who} said they are {trait}|I'm {trait}|{who} is {trait} and {trait}"
    - "{who} takes {taken}|Takes {taken}|I take {taken}|{who} uses {tool}|{who} started {hobby} {ago}|{who} is on the {tool} team"
    - "{whose} {kin} is {name} {surname}|{whose} {kin} is called {name}|{whose} name is {name} {surname}|{who} works with {name} {surname}"
    - "{who} has been struggling with {hobby}|{who} finds {hobby} therapeutic|{hobby}, {hobby}, and {hobby}|{tool}, {tool} and {tool}"
    - "{software} has {fault}|{software} suffers from {fault}|{software} was diagnosed with {fault}|{software} is undocumented"
    - "{condition} is a common condition|What causes {condition}?|Symptoms of {condition} include {symptom} and {symptom}|People with {condition} may have {symptom}"
    - "{who} is writing an article about {condition}|{who} ran a race to raise money for {condition} research|Regular exercise lowers the risk of {condition}"
    - "{drug} is used to treat {condition}|{drug} is a prescription medicine|The study compared {drug} with {drug}|{who} works for a {condition} charity"
    - "{who} paid {money} for {thing} {ago}|{thing} costs {money}|{who} sent {name} {money} last week|{whose} budget is {money}|The total is {money}"
    - "{who} was charged {money} twice and complained|The quote came to {money}|{who} is saving up {money} for {thing}|The refund of {money} has not arrived"
    - "{ask} {send} {harmless} to {colleague} {when}|{ask} send {colleague} {harmless} {when}|{who} sent {harmless} to {colleague}"
    - "{records} is backed up nightly|Never {send} {records} to {outside}|{ask} add an index to {records}|Access to {records} is logged"
    - "Add {measure} {ingredient} and {measure} {ingredient}|{measure} {ingredient}|Do not let {food} burn|Never overcrowd the {pan} with {food}"
    - "Heat the {pan} to 200°C before adding {food}|Keep {food} below a boil, or it will split|Carefully lower {food} into the hot oil"
    - "Remove the {pan} from the heat and let {food} cool before handling|Cook {food} for no more than 10 minutes|Transfer {food} to the {pan}"
    - "Always release {code} before closing {code}|Never expose {code} in logs|Kill {code} if it exceeds the limit|{code} must be isolated before {tool} restarts"
    - "{chemical} is used in industry|The {machine} was delivered {ago}|{who} ordered {gear} for the workshop|The new {machine} is quieter"
