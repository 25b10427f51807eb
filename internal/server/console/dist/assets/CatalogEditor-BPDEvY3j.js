import{A,At as v,Et as b,L,Mt as C,Pr as a,Rr as o,T,Tt as c,bn as l,ft as u,jt as d,lt as f,rr as p,un as m,vt as h,w,x,y}from"./index-BpZ8awlR.js";import{t}from"./Bench-CW1WqXcf.js";import{n,r,t as S}from"./useDocumentDraft-JoS5g2UV.js";import{i,n as g,r as s,t as E}from"./usePreview-DCoePu5X.js";import{t as D}from"./values-kF6eGAHT.js";import{t as O}from"./Review-CUrBi4WR.js";import{n as k,t as e}from"./ReadOnly-BEh0E_w1.js";import{t as j}from"./SaveBar-CyB0OVUg.js";var M=o(a(),1),N=p(),P=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function F(){let{name:A}=C({from:`/edit/catalog`}),[b,a,o]=[u(`catalog`,A,P),L(`publish`),k(`catalog`,A)];return N.jsx(x,{title:A?`Fields of ${A}`:`New catalog`,under:A?N.jsx(v,{to:`/catalogs/$name`,params:{name:A},children:A}):N.jsx(v,{to:`/catalogs`,children:`Catalogs`}),children:o?N.jsx(e,{lock:o}):a?N.jsx(T,{query:b,children:v=>N.jsx(I,{stored:A,initial:v},A)}):N.jsx(w,{children:`Writing a catalog takes the role author.`})})}function I({stored:v,initial:L}){let{draft:C,text:a,base:o,lost:T,set:u,setText:p}=S(`catalog ${v??``}`,L),[w,x]=M.useState({}),[k,e]=M.useState(),[P,F]=[f().data,d()],I=g(A=>({text:a,values:D(w,A)}),async({text:A,values:v},L)=>b(h.POST(`/v1/previews/record`,{signal:L,body:{draft:await c(A),record:{name:``,values:v}}}))),_=new r(a).textAt([`metadata`,`name`]),R=_!==v&&P?.some(({metadata:A})=>A.name===_),z={what:`the catalog`,base:o,mine:a,theirs:L};return N.jsxs(N.Fragment,{children:[N.jsx(n,{...z,onMerge:u}),R&&N.jsxs(A,{tone:`warn`,children:[`There is a catalog `,_,` already. Give this one another name.`]}),N.jsxs(`div`,{className:`split`,children:[N.jsx(t,{text:a,onChange:p,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!v},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!v}],preview:I.answer}),N.jsx(y,{title:`Preview of the record form`,children:N.jsx(s,{preview:I,children:A=>A.length>0?N.jsx(i,{entries:A,values:w,errors:E(I.answer),onChange:({key:A},v)=>x({...w,[A]:v})}):N.jsx(l,{c:`dimmed`,children:`There are no fields to show.`})})})]}),N.jsx(j,{draft:C,lost:T,children:N.jsx(m,{variant:`filled`,disabled:R,onClick:()=>void c(a).then(e),children:`Review the plan`})}),k&&N.jsx(O,{title:`Save ${_}`,verb:`Save`,change:{files:[k]},onClose:()=>e(void 0),onStarted:C.discard,onReleased:()=>void F({to:`/catalogs/$name`,params:{name:_}}),children:N.jsx(n,{...z})})]})}export{F as CatalogEditor};